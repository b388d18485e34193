# engines: emu
# A C++ program with a provider of its own, built as a Makefile for DTrace would.
vdtrace -h -s "$HERE/data/server.d"
g++ -O2 -Wall -Wextra -Werror -I. -c "$HERE/data/server.cc"
vdtrace -G -s "$HERE/data/server.d" -o provider.o server.o
g++ -pthread server.o provider.o -o server
vdtrace -q --host -c ./server -s "$HERE/data/replies.d"
vdtrace -q --host -c ./server -n 'BEGIN {}'
