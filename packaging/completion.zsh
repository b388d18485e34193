#compdef vdtrace

_arguments -s \
    '*-'{n,f,m,P,i}'[trace probes by name, function, module, provider or id]:program:' \
    '*-s[run a script]:script:_files' \
    '*-c[run a command in the guest]:command:' \
    '*-p[follow a process in the guest]:pid:' \
    '*-x[set an option]:option:' \
    '*-'{D,U}'[define or undefine a macro for cpp]:macro:' \
    '*-'{I,L}'[search a folder for headers or D libraries]:folder:_directories' \
    '-o[write the output to a file]:file:_files' \
    '-b[set the buffer size]:size:' \
    '-l[list probes]' '-v[show types and stability]' '-e[compile only]' '-S[show the DIF]' \
    '-q[print only traced data]' '-F[indent by flow]' '-C[run cpp first]' '-H[show included headers]' \
    '-w[allow destructive actions]' '-Z[allow descriptions that match nothing]' \
    '-h[write a USDT header]' '-G[write a USDT object]' '-V[show the version]' '--help[show the usage]' \
    '--engine=[choose the engine]:engine:(auto kvm emu)' \
    '--isa=[choose what the emulator offers]:level:(x86-64-v2 x86-64-v3)' \
    '--format=[choose the output format]:format:(text json folded flamegraph perfetto)' \
    '--'{kernel,debuginfo,image,initrd,core,console-log,gdb,pcap,serve,attach}'=:file:_files' \
    '*--disk=[attach a raw or qcow2 disk]:image:_files' \
    '*--forward=[lead a port of the host into the guest]:ports:' \
    '*--share=[share a host folder]:folder:_directories' \
    '*--modules=[add a folder, a package or a file of modules]:file:_files' \
    '--workdir=[where the commands start]:folder:_directories' \
    '*--env=[set a variable for the commands]:variable:_parameters' \
    '--'{root,append,cpus,memory,seed,seeds,jobs,timeout,since,rewind}'=:value:' \
    '--'{host,net,check-kernel,from-boot,kaslr,realtime,console,exit-status,fail-on-oops,stats,strict,chaos,minimize,keep-going} \
    '*:argument:_files'
