#!/usr/bin/env -S vdtrace -s
/*
 * Each TCP connection as it closes, with the bytes that it has carried each way and how long it has lived.
 *
 *     vdtrace -s tcplife -c 'sh -c "nc -l -p 80 -e head -c 50000 /dev/zero & sleep 0.1; nc 127.0.0.1 80 | wc -c; wait"'
 *
 * Bytes are counted by sequence numbers, so those that are sent again count once. Connections that were open before
 * tracing began are left out.
 */
#pragma D option quiet

uint64_t sent[uint64_t], received[uint64_t];

BEGIN
{
	printf("%7s %-16s %-15s %5s %-15s %5s %10s %10s %9s\n", "PID", "COMMAND", "LOCAL", "PORT", "REMOTE", "PORT", "SENT",
		"RECEIVED", "LIFE(ms)");
}

tcp:::connect-established, tcp:::accept-established
{
	this->id = args[1]->cs_cid;
	born[this->id] = timestamp;
	sent_to[this->id] = args[3]->tcps_snxt;
	received_to[this->id] = args[4]->tcp_seq + (probename == "connect-established");
}

/* Packets arrive in whichever process is running, so the owner is one that has the socket and uses it. */
tcp:::send, tcp:::state-change
/args[1]->cs_cid && !owner[args[1]->cs_cid] && pid && args[1]->cs_pid == pid/
{
	owner[args[1]->cs_cid] = pid;
	command[args[1]->cs_cid] = execname;
}

syscall::accept*:return
/errno == 0 && born[this->id = (uint64_t)((struct socket *)getf(arg0)->private_data)->sk]/
{
	owner[this->id] = pid;
	command[this->id] = execname;
}

tcp:::send, tcp:::receive
/born[args[1]->cs_cid]/
{
	this->id = args[1]->cs_cid;
	this->size = args[2]->ip_plength - args[4]->tcp_offset;
	this->end = (uint32_t)(args[4]->tcp_seq + this->size);
	this->news = (int32_t)(this->end - (probename == "send" ? sent_to[this->id] : received_to[this->id]));
	if (this->size && this->news > 0 && probename == "send") {
		sent[this->id] += this->news;
		sent_to[this->id] = this->end;
	} else if (this->size && this->news > 0) {
		received[this->id] += this->news;
		received_to[this->id] = this->end;
	}
}

tcp:::state-change
/args[3]->tcps_state == TCP_STATE_CLOSED/
{
	this->id = args[1]->cs_cid;
	if (born[this->id]) {
		printf("%7d %-16s %-15s %5d %-15s %5d %10d %10d %9d\n", owner[this->id],
			owner[this->id] ? command[this->id] : "-", args[3]->tcps_laddr, args[3]->tcps_lport,
			args[3]->tcps_raddr, args[3]->tcps_rport, sent[this->id], received[this->id],
			(timestamp - born[this->id]) / 1000000);
	}
	born[this->id] = 0;
	owner[this->id] = 0;
	command[this->id] = 0;
	sent[this->id] = 0;
	sent_to[this->id] = 0;
	received[this->id] = 0;
	received_to[this->id] = 0;
}
