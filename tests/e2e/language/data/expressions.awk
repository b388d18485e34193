# Prints statements that are both C and D: random integer expressions, with their sizes. Takes `seed` and `count`.
function pick(words,    list) {
    return list[1 + int(rand() * split(words, list, ","))]
}

function operand() {
    if (rand() < 0.5)
        return "v" int(rand() * VARIABLES)
    return pick("0,1,2,7,31,127,128,255,32768,65535,0x7fffffff,0x80000000,0xffffffff,2147483648,017777,'a'," \
        "1u,5l,3ul,9ull,0x7fffffffffffffff,0x8000000000000000,0xffffffffffffffff,0x123456789abcdef")
}

function small() {
    return pick("v0,v1,0,1,3,100")
}

# Where an int overflows, D keeps the wide result and C defines none. So that is avoided, or narrowed at once.
function overflowing(left, operator, right) {
    if (rand() < 0.5)
        return "(" pick("char,unsigned short,int,unsigned") ")(" left " " operator " " right ")"
    return "((" pick("unsigned,long,unsigned long") ")(" left ") " operator " " right ")"
}

# A divisor is positive and a shift is short, so that C defines the result.
function expression(depth,    choice) {
    choice = rand()
    if (depth == 0 || choice < 0.1)
        return operand()
    depth--
    if (choice < 0.25)
        return "(" pick(TYPES) ")" "(" expression(depth) ")"
    if (choice < 0.35)
        return pick("~,!,+,-(unsigned),-(long),-(short)") "(" expression(depth) ")"
    if (choice < 0.45)
        return "(" expression(depth) " " pick("/,%") " ((" expression(depth) ") & 255 | 1))"
    if (choice < 0.5)
        return "(" expression(depth) " >> ((" expression(depth) ") & 31))"
    if (choice < 0.55)
        return overflowing(expression(depth), "<<", "((" expression(depth) ") & 31)")
    if (choice < 0.6)
        return "(" expression(depth) " ? " expression(depth) " : " expression(depth) ")"
    if (choice < 0.7)
        return "(" small() " " pick("+,-,*," OPERATORS) " " small() " " pick("+,-,*," OPERATORS) " " small() ")"
    if (choice < 0.85)
        return overflowing(expression(depth), pick("+,-,*"), expression(depth))
    return "(" expression(depth) " " pick(OPERATORS) " " expression(depth) ")"
}

BEGIN {
    srand(seed)
    TYPES = "char,unsigned char,short,unsigned short,int,unsigned,long,unsigned long,long long,int8_t,uint16_t,uint64_t"
    OPERATORS = "&,|,^,<,<=,>,>=,==,!=,&&,||"
    VARIABLES = split(TYPES, types, ",")
    for (i = 0; i < VARIABLES; i++)
        print types[i + 1], "v" i ";"
    print "BEGIN {"
    for (i = 0; i < count; i++) {
        text = expression(4)
        print "v" int(rand() * VARIABLES), pick("=,=,+=,-=,*=,^=,|="), text ";"
        print "printf(\"" i " %lld %d\\n\", (long long)(" text "), (int)sizeof (+(" text ")));"
    }
    print "exit(0); }"
}
