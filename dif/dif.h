/*
 * DIF, the code of one D expression. The opcodes, variables and subroutines are DTrace's. The encoding is wider:
 * an instruction names any of 65,535 registers and carries a 64-bit immediate, so there is no integer table, no
 * expression runs out of registers, and no branch or table is out of reach.
 *
 * Registers hold 64 bits, and %r0 is always 0. Arithmetic is 64-bit: the compiler narrows results with shifts.
 * Shift counts are taken modulo 64. Branches go forward only, and the last instruction is `ret`.
 *
 * Strings, structs and arrays go by reference. An address is either the guest's (kernel or user: every load reads
 * both) or lies in D's own memory, a range that is not canonical on x86-64. Stores reach D's own memory only.
 */
#pragma once

#include "base/util.h"

#define DIF_MAX_REGISTERS UINT16_MAX

/* Which fields of an instruction count. */
enum dif_operands {
    DIF_NONE,
    DIF_D,         /* rd, which is read */
    DIF_1,         /* r1 */
    DIF_12,        /* r1, r2 */
    DIF_1D,        /* rd = op r1 */
    DIF_12D,       /* rd = r1 op r2 */
    DIF_LABEL,     /* imm is the index of a later instruction */
    DIF_LOAD,      /* rd = [r1 + imm] */
    DIF_STORE,     /* [rd + imm] = r1 */
    DIF_COPY,      /* r2 bytes from [r1] to [rd] */
    DIF_INTEGER,   /* rd = imm */
    DIF_STRING,    /* rd = the address of the object's string at offset imm */
    DIF_GET_ARRAY, /* rd = built-in array imm at index r1 */
    DIF_GET,       /* rd = variable imm */
    DIF_SET,       /* variable imm = r1 */
    DIF_PUSH,      /* pushes r1; for pushtr, imm is its size in bytes, or 0 for a string */
    DIF_CALL,      /* rd = subroutine imm of the tuple */
};

/*
 * X(NAME, mnemonic, operands)
 *
 * cmp, scmp (two strings; a null pointer is "") and tst (r1 against 0) set the condition for the branches.
 *
 * The tuple is a stack of keys or arguments, first one first. ldgaa, ldtaa, stgaa, sttaa and call use all of it and
 * leave it as it is, so each use starts with flushts, after the values have been computed into registers.
 * Subroutines take strings by either push.
 *
 * Loading a by-reference variable gives its address; storing one copies from the address in r1, and a null address
 * stores zeroes (or deletes the variable). Thread-local and associative variables are dynamic: a missing one loads as
 * 0, which for a struct is a null address and for a string the address of "". Storing 0 or null deletes one. `ref`
 * gives the address of a by-reference variable of any scope, creating a zeroed one if it is missing: it is for
 * assigning to members.
 *
 * allocs gives r1 zeroed bytes of scratch, which last until the firing ends. copys copies a string of at most r2
 * bytes with its terminator, and copy exactly r2 bytes.
 */
/* clang-format off */
#define DIF_OPCODES(X) \
    X(OR, or, 12D) X(XOR, xor, 12D) X(AND, and, 12D) X(SLL, sll, 12D) X(SRL, srl, 12D) X(SRA, sra, 12D) \
    X(SUB, sub, 12D) X(ADD, add, 12D) X(MUL, mul, 12D) \
    X(SDIV, sdiv, 12D) X(UDIV, udiv, 12D) X(SREM, srem, 12D) X(UREM, urem, 12D) \
    X(NOT, not, 1D) X(MOV, mov, 1D) \
    X(CMP, cmp, 12) X(SCMP, scmp, 12) X(TST, tst, 1) \
    X(BA, ba, LABEL) X(BE, be, LABEL) X(BNE, bne, LABEL) \
    X(BG, bg, LABEL) X(BGU, bgu, LABEL) X(BGE, bge, LABEL) X(BGEU, bgeu, LABEL) \
    X(BL, bl, LABEL) X(BLU, blu, LABEL) X(BLE, ble, LABEL) X(BLEU, bleu, LABEL) \
    X(LDSB, ldsb, LOAD) X(LDSH, ldsh, LOAD) X(LDSW, ldsw, LOAD) \
    X(LDUB, ldub, LOAD) X(LDUH, lduh, LOAD) X(LDUW, lduw, LOAD) X(LDX, ldx, LOAD) \
    X(STB, stb, STORE) X(STH, sth, STORE) X(STW, stw, STORE) X(STX, stx, STORE) \
    X(RET, ret, D) X(NOP, nop, NONE) X(SETX, setx, INTEGER) X(SETS, sets, STRING) \
    X(LDGA, ldga, GET_ARRAY) \
    X(LDGS, ldgs, GET) X(STGS, stgs, SET) X(LDTS, ldts, GET) X(STTS, stts, SET) X(LDLS, ldls, GET) X(STLS, stls, SET) \
    X(LDGAA, ldgaa, GET) X(STGAA, stgaa, SET) X(LDTAA, ldtaa, GET) X(STTAA, sttaa, SET) X(REF, ref, GET) \
    X(PUSHTR, pushtr, PUSH) X(PUSHTV, pushtv, PUSH) X(POPTS, popts, NONE) X(FLUSHTS, flushts, NONE) \
    X(CALL, call, CALL) X(ALLOCS, allocs, 1D) X(COPYS, copys, COPY) X(COPY, copy, COPY)

/*
 * X(NAME, name, kind): ldga reads an ARRAY, and ldgs the rest. A DIALECT one has only its number here: the guest's
 * dialect gives its type and computes it. The dialect's other variables are numbered from DIF_BUILTIN_COUNT on.
 */
#define DIF_BUILTINS(X) \
    X(EPID, epid, INTEGER) X(ID, id, INTEGER) X(CPU, cpu, INTEGER) \
    X(PROBEPROV, probeprov, STRING) X(PROBEMOD, probemod, STRING) X(PROBEFUNC, probefunc, STRING) \
    X(PROBENAME, probename, STRING) \
    X(ARGS, args, ARRAY) X(REGS, regs, ARRAY) X(UREGS, uregs, ARRAY) \
    X(ARG0, arg0, INTEGER) X(ARG1, arg1, INTEGER) X(ARG2, arg2, INTEGER) X(ARG3, arg3, INTEGER) \
    X(ARG4, arg4, INTEGER) X(ARG5, arg5, INTEGER) X(ARG6, arg6, INTEGER) X(ARG7, arg7, INTEGER) \
    X(ARG8, arg8, INTEGER) X(ARG9, arg9, INTEGER) \
    X(TIMESTAMP, timestamp, INTEGER) X(VTIMESTAMP, vtimestamp, DIALECT) X(WALLTIMESTAMP, walltimestamp, INTEGER) \
    X(CURTHREAD, curthread, DIALECT) X(PID, pid, DIALECT) X(TID, tid, DIALECT) X(PPID, ppid, DIALECT) \
    X(UID, uid, DIALECT) X(GID, gid, DIALECT) X(ERRNO, errno, INTEGER) X(IPL, ipl, INTEGER) \
    X(STACKDEPTH, stackdepth, INTEGER) X(USTACKDEPTH, ustackdepth, INTEGER) \
    X(CALLER, caller, INTEGER) X(UCALLER, ucaller, INTEGER) \
    X(EXECNAME, execname, DIALECT) X(EXECARGS, execargs, DIALECT) X(ZONENAME, zonename, STRING) \
    X(LOCALS, locals, ARRAY) X(SEED, $seed, INTEGER) X(STACKHASH, stackhash, INTEGER)

/* X(NAME, name, fewest arguments, most). The dialect's subroutines are numbered from DIF_SUBR_COUNT on. */
#define DIF_SUBROUTINES(X) \
    X(RAND, rand, 0, 0) X(SPECULATION, speculation, 0, 0) \
    X(ALLOCA, alloca, 1, 1) X(BCOPY, bcopy, 3, 3) \
    X(COPYIN, copyin, 2, 2) X(COPYINSTR, copyinstr, 1, 2) X(COPYINTO, copyinto, 3, 3) \
    X(COPYOUT, copyout, 3, 3) X(COPYOUTSTR, copyoutstr, 3, 3) \
    X(STRLEN, strlen, 1, 1) X(STRJOIN, strjoin, 2, 2) X(SUBSTR, substr, 2, 3) \
    X(STRCHR, strchr, 2, 2) X(STRRCHR, strrchr, 2, 2) X(STRSTR, strstr, 2, 2) \
    X(STRTOK, strtok, 2, 2) X(INDEX, index, 2, 3) X(RINDEX, rindex, 2, 3) \
    X(TOUPPER, toupper, 1, 1) X(TOLOWER, tolower, 1, 1) \
    X(LLTOSTR, lltostr, 1, 2) X(STRTOLL, strtoll, 1, 2) X(JSON, json, 2, 2) \
    X(BASENAME, basename, 1, 1) X(DIRNAME, dirname, 1, 1) X(CLEANPATH, cleanpath, 1, 1) \
    X(HTONS, htons, 1, 1) X(HTONL, htonl, 1, 1) X(HTONLL, htonll, 1, 1) \
    X(NTOHS, ntohs, 1, 1) X(NTOHL, ntohl, 1, 1) X(NTOHLL, ntohll, 1, 1) \
    X(INET_NTOP, inet_ntop, 2, 2) X(INET_NTOA, inet_ntoa, 1, 1) X(INET_NTOA6, inet_ntoa6, 1, 1) \
    X(WATCH, watch, 2, 2) X(UNWATCH, unwatch, 1, 1) \
    X(OVERRIDE, override, 1, 1) X(POKE, poke, 3, 3) X(SET_REGS, $set_regs, 2, 2) X(SET_UREGS, $set_uregs, 2, 2) \
    X(KEEP_STACK, $keep_stack, 3, 3) X(KEEP_STRING, $keep_string, 1, 1)

enum dif_opcode {
#define X(NAME, ...) DIF_OP_##NAME,
    DIF_OPCODES(X)
#undef X
    DIF_OP_COUNT,
};

enum dif_builtin {
#define X(NAME, ...) DIF_VAR_##NAME,
    DIF_BUILTINS(X)
#undef X
    DIF_BUILTIN_COUNT,
    DIF_VAR_USER = 0x500, /* the id of the first variable that a script declares */
};

enum dif_subroutine {
#define X(NAME, ...) DIF_SUBR_##NAME,
    DIF_SUBROUTINES(X)
#undef X
    DIF_SUBR_COUNT,
};
/* clang-format on */

struct dif_instruction {
    uint16_t op; /* enum dif_opcode */
    uint16_t rd, r1, r2;
    uint64_t imm;
};

struct dif_object {
    const struct dif_instruction *code;
    size_t length;
    const char *strings; /* terminated strings, end to end */
    size_t strings_size;
};
