#include "consumer/cli/request.h"

#include <getopt.h>
#include <limits.h>
#include <sys/auxv.h>

#include "consumer/cli/say.h"
#include "consumer/cli/words.h"

/* The leading dash keeps operands in order among the flags. */
static const char short_flags[] = "-:3:6:b:c:CD:ef:FGhHi:I:lL:m:n:o:p:P:qs:SU:vVwx:Z";

enum {
    OPERAND = 1,
    FLAG_OPTION = 256, /* sets the option of the same name */
    FLAG_HELP,
};

static const struct option long_flags[] = {
    {"append", required_argument, NULL, FLAG_OPTION},
    {"attach", required_argument, NULL, FLAG_OPTION},
    {"chaos", no_argument, NULL, FLAG_OPTION},
    {"check-kernel", no_argument, NULL, FLAG_OPTION},
    {"console", no_argument, NULL, FLAG_OPTION},
    {"console-log", required_argument, NULL, FLAG_OPTION},
    {"core", required_argument, NULL, FLAG_OPTION},
    {"cpus", required_argument, NULL, FLAG_OPTION},
    {"debuginfo", required_argument, NULL, FLAG_OPTION},
    {"disk", required_argument, NULL, FLAG_OPTION},
    {"engine", required_argument, NULL, FLAG_OPTION},
    {"isa", required_argument, NULL, FLAG_OPTION},
    {"env", required_argument, NULL, FLAG_OPTION},
    {"exit-status", no_argument, NULL, FLAG_OPTION},
    {"fail-on-oops", no_argument, NULL, FLAG_OPTION},
    {"format", required_argument, NULL, FLAG_OPTION},
    {"forward", required_argument, NULL, FLAG_OPTION},
    {"from-boot", no_argument, NULL, FLAG_OPTION},
    {"gdb", required_argument, NULL, FLAG_OPTION},
    {"help", no_argument, NULL, FLAG_HELP},
    {"host", no_argument, NULL, FLAG_OPTION},
    {"image", required_argument, NULL, FLAG_OPTION},
    {"initrd", required_argument, NULL, FLAG_OPTION},
    {"jobs", required_argument, NULL, FLAG_OPTION},
    {"kaslr", no_argument, NULL, FLAG_OPTION},
    {"keep-going", no_argument, NULL, FLAG_OPTION},
    {"kernel", required_argument, NULL, FLAG_OPTION},
    {"memory", required_argument, NULL, FLAG_OPTION},
    {"minimize", no_argument, NULL, FLAG_OPTION},
    {"modules", required_argument, NULL, FLAG_OPTION},
    {"net", no_argument, NULL, FLAG_OPTION},
    {"pcap", required_argument, NULL, FLAG_OPTION},
    {"realtime", optional_argument, NULL, FLAG_OPTION},
    {"rewind", required_argument, NULL, FLAG_OPTION},
    {"root", required_argument, NULL, FLAG_OPTION},
    {"seed", required_argument, NULL, FLAG_OPTION},
    {"seeds", required_argument, NULL, FLAG_OPTION},
    {"serve", required_argument, NULL, FLAG_OPTION},
    {"share", required_argument, NULL, FLAG_OPTION},
    {"since", required_argument, NULL, FLAG_OPTION},
    {"stats", no_argument, NULL, FLAG_OPTION},
    {"strict", no_argument, NULL, FLAG_OPTION},
    {"timeout", required_argument, NULL, FLAG_OPTION},
    {"version", no_argument, NULL, 'V'},
    {"workdir", required_argument, NULL, FLAG_OPTION},
    {0},
};

/* The short flags that only set an option. */
static const char *const option_of_flag[] = {
    ['b'] = "bufsize", ['D'] = "define", ['F'] = "flowindent", ['H'] = "cpphdrs",     ['I'] = "incdir",
    ['L'] = "libdir",  ['q'] = "quiet",  ['U'] = "undef",      ['w'] = "destructive",
};

void request_print_help(FILE *out)
{
    fputs("usage: vdtrace [FLAG]... {-n PROGRAM | -s FILE}... [-c COMMAND]... [ARGUMENT]...\n"
          "Boots a kernel in a small VM and runs a D program on it from outside.\n"
          "\n"
          "Programs  -n NAME  -f FUNC  -m MODULE  -P PROVIDER  -i ID  -s FILE\n"
          "          -l list probes   -v with types   -e compile only   -S show DIF\n"
          "          -C run cpp (-D -U -I -H)   -L DIR libraries   -h -G build USDT\n"
          "          -w allow destructive actions   -Z allow unmatched descriptions\n"
          "Running   -c COMMAND in the guest   -p PID   --workdir DIR   --env NAME[=VALUE]\n"
          "          --timeout DURATION   --strict   --exit-status   --fail-on-oops\n"
          "          --from-boot   --console   --serve SOCKET   --attach SOCKET\n"
          "Debugging --gdb -|SOCKET   --since TIME   --rewind DURATION   --core FILE\n"
          "Searching --seeds N|A-B   --chaos   --minimize   --keep-going   --jobs N\n"
          "Output    -q only traced data   -F indent by flow   -o FILE   -b BUFSIZE\n"
          "          --format text|json|folded|flamegraph|perfetto   -x srclines\n"
          "          --stats   --console-log FILE   -x OPTION[=VALUE]   -V version\n"
          "Machine   --engine auto|kvm|emu   --cpus N   --memory SIZE   --seed N   --kaslr\n"
          "          --isa LEVEL  --realtime  --net  --forward HOSTPORT:PORT  --pcap FILE\n"
          "Guest     --kernel FILE   --modules PATH   --debuginfo FILE   --append WORDS\n"
          "          --image FILE[:rw]   --disk FILE[:rw]   --initrd FILE   --root DEVICE\n"
          "          --share DIR[:GUESTDIR][:rw]   --host (its files)   --check-kernel\n"
          "\n"
          "  vdtrace -n 'syscall:::entry { @[probefunc] = count(); }' -c 'ls -l /bin'\n"
          "\n"
          "Status: 0 done, 1 error, 2 usage, 124 timeout, 125 crash. See man vdtrace.\n",
          out);
}

bool request_has_long_flag(const char *option, bool with_value)
{
    for (const struct option *flag = long_flags; flag->name; flag++)
        if (flag->val == FLAG_OPTION && streq(flag->name, option))
            return (flag->has_arg == required_argument) == with_value;
    return false;
}

static bool add_source(struct cli_request *request, const char *argument, dtrace_probespec_t spec)
{
    VEC_PUSH(&request->sources, (struct cli_source){.argument = argument, .spec = spec});
    return true;
}

static bool add_setting(struct cli_request *request, const char *name, const char *value)
{
    VEC_PUSH(&request->settings, (struct cli_setting){name, value});
    return true;
}

static bool add_assignment(struct cli_request *request, const char *assignment)
{
    const size_t length = strcspn(assignment, "=");
    return add_setting(request, arena_strndup(&request->arena, assignment, length),
                       assignment[length] ? assignment + length + 1 : NULL);
}

static bool add_command(struct cli_request *request, const char *line)
{
    struct words words;
    struct error err;
    if (!words_split(&request->arena, line, &words, &err))
        return complain("-c: %s", err.message);
    if (words.count == 0)
        return complain("-c needs a command");
    if (words.shell_operator)
        say("-c runs no shell, so '%s' is an argument to %s; try -c 'sh -c \"...\"'", words.shell_operator,
            words.items[0]);
    VEC_PUSH(&request->processes, (struct wanted_process){line, .command = words.items});
    return true;
}

static bool add_pid(struct cli_request *request, const char *text)
{
    char *end;
    const long pid = strtol(text, &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX)
        return complain("invalid pid: %s", text);
    VEC_PUSH(&request->processes, (struct wanted_process){.pid = (pid_t)pid});
    return true;
}

static bool set_mode(struct cli_request *request, enum mode mode)
{
    if (request->mode != MODE_TRACE && request->mode != mode && MAX(mode, request->mode) < MODE_VERSION)
        return complain("only one of -l, -h, -G and --check-kernel can be given");
    request->mode = MAX(mode, request->mode);
    return true;
}

static bool set_data_model(struct cli_request *request, int flag, const char *rest)
{
    request->ilp32 = flag == '3';
    return streq(rest, flag == '3' ? "2" : "4") || complain("unknown flag -%c%s", flag, rest);
}

static bool take_flag(struct cli_request *request, int flag, char *argument)
{
    switch (flag) {
    case OPERAND: VEC_PUSH(&request->macro_arguments, argument); return true;
    case 's': return add_source(request, argument, DTRACE_PROBESPEC_NONE);
    case 'P': return add_source(request, argument, DTRACE_PROBESPEC_PROVIDER);
    case 'm': return add_source(request, argument, DTRACE_PROBESPEC_MOD);
    case 'f': return add_source(request, argument, DTRACE_PROBESPEC_FUNC);
    case 'n':
    case 'i': return add_source(request, argument, DTRACE_PROBESPEC_NAME);
    case 'c': return add_command(request, argument);
    case 'p': return add_pid(request, argument);
    case 'x': return add_assignment(request, argument);
    case 'l': return set_mode(request, MODE_LIST);
    case 'h': return set_mode(request, MODE_HEADER);
    case 'G': return set_mode(request, MODE_OBJECT);
    case 'V': return set_mode(request, MODE_VERSION);
    case FLAG_HELP: return set_mode(request, MODE_HELP);
    case '3':
    case '6': return set_data_model(request, flag, argument);
    case 'o': request->output_path = argument; return true;
    case 'e': request->compile_only = true; return true;
    case 'v': request->verbose = true; return true;
    case 'C': request->compile_flags |= DTRACE_C_CPP; return true;
    case 'S': request->compile_flags |= DTRACE_C_DIFV; return true;
    case 'Z': request->compile_flags |= DTRACE_C_ZDEFS; return true;
    default: return add_setting(request, option_of_flag[flag], argument);
    }
}

/* The host's kernel hands over the rest of a `#!` line as one argument, with the carriage return of a CRLF file. */
static void split_interpreter_line(struct arena *arena, int *argc, char ***argv)
{
    const char *const executed = (const char *)getauxval(AT_EXECFN);
    struct words words;
    struct error err;
    if (*argc < 3 || !executed || !streq((*argv)[2], executed) || !words_split(arena, (*argv)[1], &words, &err))
        return;

    char **const joined = ARENA_ARRAY(arena, char *, *argc + words.count);
    joined[0] = (*argv)[0];
    memcpy(joined + 1, words.items, words.count * sizeof *joined);
    memcpy(joined + 1 + words.count, *argv + 2, (*argc - 2) * sizeof *joined);
    *argc += (int)words.count - 1;
    *argv = joined;
}

static bool take_flags(struct cli_request *request, int argc, char **argv)
{
    int flag, index;
    while ((flag = getopt_long(argc, argv, short_flags, long_flags, &index)) != -1) {
        if (flag == ':')
            return complain("%s needs a value", argv[optind - 1]);
        if (flag == '?' && optopt == FLAG_OPTION)
            return complain("%s: that flag takes no value", argv[optind - 1]);
        if (flag == '?' && optopt != 0 && optopt < FLAG_OPTION)
            return complain("unknown flag -%c", optopt);
        if (flag == '?')
            return complain("unknown flag %s", argv[optind - 1]);
        if (flag == FLAG_OPTION)
            add_setting(request, long_flags[index].name, optarg);
        else if (!take_flag(request, flag, optarg))
            return false;
    }
    while (optind < argc)
        VEC_PUSH(&request->macro_arguments, argv[optind++]);
    return true;
}

const char *request_setting(const struct cli_request *request, const char *name)
{
    const char *value = NULL;
    VEC_FOREACH (setting, &request->settings)
        if (streq(setting->name, name))
            value = setting->value ?: "";
    return value;
}

const char *request_server(const struct cli_request *request)
{
    const char *const named = request_setting(request, "attach");
    const char *const socket = named ?: request_setting(request, "serve") ? NULL : getenv("VDTRACE_ATTACH");
    return socket && *socket && (request->mode == MODE_TRACE || request->mode == MODE_LIST) ? socket : NULL;
}

/* gdb, a server, a search and the replay of its failure have a use for a run that nothing traces. */
static bool needs_program(const struct cli_request *request)
{
    static const char *const others[] = {"gdb", "serve", "seeds", "chaos", "minimize", "any-status"};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        if (request_setting(request, others[i]))
            return false;
    return true;
}

bool request_parse(struct cli_request *request, int argc, char **argv)
{
    split_interpreter_line(&request->arena, &argc, &argv);
    VEC_PUSH(&request->macro_arguments, argv[0]);
    if (!take_flags(request, argc, argv))
        return false;
    if (request_setting(request, "check-kernel") && !set_mode(request, MODE_CHECK))
        return false;
    if (request_setting(request, "gdb") && request->mode < MODE_VERSION &&
        (request->mode != MODE_TRACE || request->compile_only))
        return complain("--gdb needs a run, so it does not go with -e, -l, -h, -G or --check-kernel");
    if (request_setting(request, "serve") && request->mode < MODE_VERSION &&
        (request->mode != MODE_TRACE || request->compile_only))
        return complain("--serve needs a run, so it does not go with -e, -l, -h, -G or --check-kernel");
    if (request->mode == MODE_CHECK && request_setting(request, "attach"))
        return complain("--check-kernel boots guests of its own, so it does not go with --attach");
    if (request->mode == MODE_CHECK && request->sources.count + request->processes.count > 0)
        return complain("--check-kernel runs programs and a command of its own");
    if (request->sources.count == 0 && (request->mode == MODE_HEADER || request->mode == MODE_OBJECT))
        return complain("-h and -G need a provider definition: give it with -s");
    if (request->ilp32 && request->mode != MODE_HEADER && request->mode != MODE_OBJECT)
        return complain("-32 goes only with -h or -G: D's data model is LP64");
    if (request->sources.count == 0 && request->mode == MODE_TRACE && needs_program(request))
        return complain("no probes specified: give a program with -n or -s");
    return true;
}

void request_free(struct cli_request *request)
{
    VEC_FREE(&request->sources);
    VEC_FREE(&request->settings);
    VEC_FREE(&request->processes);
    VEC_FREE(&request->macro_arguments);
    arena_free(&request->arena);
}
