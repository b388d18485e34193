# engines: emu
# A kernel in which a member has another name fails --check-kernel by that name, and only where the member matters.
kernel=$BUILD/share/vdtrace/guest/boot/vmlinuz
"$HERE/data/unpack" "$kernel" >vmlinux
python3 - <<'END'
image = open('vmlinux', 'rb').read()
assert b'\0_nr_pages\0' in image
open('vmlinux', 'wb').write(image.replace(b'\0_nr_pages\0', b'\0_nr_pagez\0'))
END
status=0
vdtrace --check-kernel --kernel vmlinux --modules "$(dirname "$kernel")"/../lib/modules/* >report || status=$?
same 1 $status
same 'vminfo:::fspgin broken: vminfo:::fspgin does not fire: the kernel lacks the member readahead_control._nr_pages' \
    "$(grep -v ' works$' report | xargs)"
ends 2 'a command of its own' vdtrace --check-kernel -c true
