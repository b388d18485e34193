#!/usr/bin/env -S vdtrace -s
/*
 * Each TCP connection that the guest asks for, with its outcome and how long that took.
 *
 *     vdtrace -s tcpconnect -c 'sh -c "httpd -p 80 -h /proc; wget -qO- 127.0.0.1/version; nc ::1 81"'
 */
#pragma D option quiet

BEGIN
{
	printf("%7s %-16s %-15s %5s %-15s %5s %8s %s\n", "PID", "COMMAND", "FROM", "PORT", "TO", "PORT", "LAT(us)", "OUTCOME");
}

/* The first SYN may be sent later, by a timer or another process. */
tcp:::state-change
/args[3]->tcps_state == TCP_STATE_SYN_SENT/
{
	asked[args[1]->cs_cid] = timestamp;
	asker[args[1]->cs_cid] = pid;
	command[args[1]->cs_cid] = execname;
}

tcp:::connect-refused
/asked[args[1]->cs_cid]/
{
	refused[args[1]->cs_cid] = 1;
}

tcp:::state-change
/args[5]->tcps_state == TCP_STATE_SYN_SENT && asked[args[1]->cs_cid]/
{
	this->id = args[1]->cs_cid;
	printf("%7d %-16s %-15s %5d %-15s %5d %8d %s\n", asker[this->id], command[this->id], args[3]->tcps_laddr,
		args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport, (timestamp - asked[this->id]) / 1000,
		args[3]->tcps_state != TCP_STATE_CLOSED ? "connected" : refused[this->id] ? "refused" : "failed");
	asked[this->id] = 0;
	asker[this->id] = 0;
	command[this->id] = 0;
	refused[this->id] = 0;
}
