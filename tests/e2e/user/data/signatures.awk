# awk -v seed=N -v count=N -v program=FILE -v script=FILE [-v probes=PROVIDER:MODULE] [-v clang=1]
#
# Writes a C program with functions of random signatures. It prints each number that it passes to one or gets back, and
# the D script prints the same lines from args[]. A type is known by its leaves: the paths to its numbers.
function pick(n) { return int(rand() * n) }

function hex(digits,    text) {
    for (text = "0x"; digits > 0; digits--)
        text = text sprintf("%x", pick(16))
    return text "ull"
}

function add_type(name) { spelling[++types] = name; leaves[types] = 0; return types }

# The paths are those of C and of D. `kind` is an index of `format`.
function add_leaf(type, c_path, d_path, kind,    n) {
    n = ++leaves[type]
    in_c[type, n] = c_path; in_d[type, n] = d_path; kind_of[type, n] = kind
}

function add_scalar(name, kind, weight) {
    add_leaf(add_type(name), "@", "@", kind)
    weigh(weight)
}

function add_pair(name, kind, c_first, c_second, d_first, d_second) {
    add_leaf(add_type(name), c_first, d_first, kind)
    add_leaf(types, c_second, d_second, kind)
    weigh(1)
}

function weigh(weight) { while (weight-- > 0) scalars[scalar_count++] = types }

function within(path, outer) { sub(/@/, outer, path); return path }

function add_leaves(type, member, outer,    n) {
    for (n = 1; n <= leaves[member]; n++)
        add_leaf(type, within(in_c[member, n], outer), within(in_d[member, n], outer), kind_of[member, n])
}

function any_scalar() { return scalars[pick(scalar_count)] }
function any_record() { return first_record + pick(types - first_record + 1) }

# Only one member of a union has a value.
function add_record(    is_union, members, chosen, body, member, elements, i, j, inner, style, type) {
    is_union = pick(6) == 0; members = 1 + pick(pick(4) ? 3 : 6); chosen = pick(members); style = pick(14)
    for (i = 0; i < members; i++) {
        member[i] = types >= first_record && pick(5) == 0 ? any_record() : any_scalar()
        if (leaves[member[i]] > 8 || (style == 0 && is_wide[member[i]]))
            member[i] = 1
    }
    type = add_type((is_union ? "union" : "struct") " r" types)
    for (i = 0; i < members; i++) {
        inner = is_union && i != chosen ? 0 : type
        elements = pick(7) == 0 ? 1 + pick(3) : 0
        if (style != 0 && pick(10) == 0) {
            body = body " " (pick(2) ? "int" : "unsigned") " m" i " : " (2 + pick(29)) ";"
            add_leaf(inner, "@.m" i, "@.m" i, "integer")
            continue
        }
        is_wide[type] += is_wide[member[i]]
        body = body " " spelling[member[i]] " m" i (elements ? "[" elements "]" : "") ";"
        for (j = 0; j < (elements ? elements : 1); j++)
            add_leaves(inner, member[i], "@.m" i (elements ? "[" j "]" : ""))
    }
    # Debug information does not say that a struct is packed, so none here would differ only in its alignment.
    is_wide[type] += style == 1
    print spelling[type] " {" body " }" (style == 0 ? " __attribute__((packed))" : \
        style == 1 ? " __attribute__((aligned(" (pick(2) ? 16 : 32) ")))" : "") ";" >program
}

function any_type() { return pick(5) < 2 ? any_record() : any_scalar() }

# Declares a variable. Adds to `setting` the C that fills it, and to `c_prints` and `d_prints` what prints it.
function add_value(type, variable, argument,    n, kind, place, line, cast) {
    print "static " spelling[type] " " variable ";" >program
    for (n = 1; n <= leaves[type]; n++) {
        kind = kind_of[type, n]; place = within(in_c[type, n], variable)
        setting = setting "    " place " = " (kind == "integer" ? "(__typeof__(" place " + 0))" hex(16) : \
            "(long long)" hex(16) " / 7777.0L") ";\n"
        line = "    printf(\"" variable " " n " " format[kind] "\\n\", "
        cast = kind == "integer" ? "(long long)" : ""
        c_prints = c_prints line cast place ");\n"
        d_prints = d_prints line cast within(in_d[type, n], argument) ");\n"
    }
}

function add_function(name,    parameters, result, type, declared, passed, i) {
    parameters = pick(pick(3) ? 9 : 20); result = pick(8) ? any_type() : 0
    setting = c_prints = d_prints = ""
    for (i = 0; i < parameters; i++) {
        type = any_type()
        if (clang && spelling[type] == "__int128")
            type = 1
        add_value(type, name "_" i, "args[" i "]")
        declared = declared (i ? ", " : "") spelling[type] " p" i
        passed = passed (i ? ", " : "") name "_" i
    }
    print probes ":" name ":entry {\n" d_prints "}" >script
    d_prints = ""
    if (result) {
        add_value(result, name "_result", "args[1]")
        print probes ":" name ":return {\n" d_prints "}" >script
    }
    print "CALLED " (result ? spelling[result] : "void") " " name "(" (parameters ? declared : "void") ") {" \
        " __asm__ volatile(\"\" ::: \"memory\");" (result ? " return " name "_result;" : "") " }" >program
    print "static void call_" name "(void) {\n" setting c_prints "    " name "(" passed ");\n}" >program
}

BEGIN {
    srand(seed)
    probes = probes ? probes : "pid$target:a.out"
    format["integer"] = "%llx"; format["float"] = "%.17g"; format["extended"] = "%.21Lg"
    print "#pragma D option quiet" >script
    print "int printf(const char *, ...);\n#define CALLED __attribute__((weak, noinline))" >program
    print "typedef float floats __attribute__((vector_size(16)));" >program
    print "typedef int ints __attribute__((vector_size(8)));\nenum color { RED = -1, BLUE };" >program

    add_scalar("int", "integer", 3); add_scalar("unsigned", "integer", 1); add_scalar("long", "integer", 3)
    add_scalar("signed char", "integer", 2); add_scalar("unsigned char", "integer", 1); add_scalar("short", "integer", 1)
    add_scalar("unsigned short", "integer", 1); add_scalar("_Bool", "integer", 1); add_scalar("void *", "integer", 1)
    add_scalar("enum color", "integer", 1); add_scalar("float", "float", 6); add_scalar("double", "float", 5)
    add_pair("_Complex float", "float", "__real__ @", "__imag__ @", "@.real", "@.imag")
    add_pair("_Complex double", "float", "__real__ @", "__imag__ @", "@.real", "@.imag")
    add_pair("ints", "integer", "@[0]", "@[1]", "@[0]", "@[1]")
    first_wide = types + 1
    add_scalar("long double", "extended", 1)
    add_pair("_Complex long double", "extended", "__real__ @", "__imag__ @", "@.real", "@.imag")
    add_pair("floats", "float", "@[0]", "@[3]", "@[0]", "@[3]")
    add_pair("__int128", "integer", "((long *)&@)[0]", "((long *)&@)[1]", "@", "@.high")
    for (first_record = types + 1; first_wide < first_record; first_wide++)
        is_wide[first_wide] = 1

    for (number = 0; number < count; number++)
        add_record()
    for (number = 0; number < count; number++) {
        add_function("f" number)
        calls = calls "    call_f" number "();\n"
    }
    print "int main(void) {\n" calls "    return 0;\n}" >program
}
