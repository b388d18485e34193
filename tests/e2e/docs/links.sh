# engines: emu
# The README's table names each page, and each link in the manual leads to a file.
cd "$ROOT" || exit
for page in docs/*.md; do
    grep -qF "($page)" README.md || same "$page in the README" nothing
done
for page in README.md docs/*.md tests/README.md; do
    grep -oE '\]\([^):#]+' "$page" | cut -c3- | while read -r target; do
        [ -e "$(dirname "$page")/$target" ] || same "$target, linked from $page" nothing
    done
done
