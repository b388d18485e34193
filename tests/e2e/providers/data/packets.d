/* Each line is a counter as the guest's /proc names it, with what the probes make it; or a size. */
#pragma D option quiet

ip:::send { @[args[2]->ip_ver == 4 ? "IpOutRequests" : "Ip6OutRequests"] = sum(1); }
ip:::receive { @[args[2]->ip_ver == 4 ? "IpInReceives" : "Ip6InReceives"] = sum(1); }
ip:::send /args[4]->ipv4_ver/ { @["IpExtOutOctets"] = sum(args[2]->ip_plength + args[4]->ipv4_ihl * 4); }
ip:::receive /args[4]->ipv4_ver/ { @["IpExtInOctets"] = sum(args[4]->ipv4_length); }
ip:::send /args[5]->ipv6_ver/ { @["Ip6OutOctets"] = sum(args[2]->ip_plength + 40); }
ip:::receive /args[5]->ipv6_ver/ { @["Ip6InOctets"] = sum(args[5]->ipv6_plen + 40); }

udp:::send { @[args[2]->ip_ver == 4 ? "UdpOutDatagrams" : "Udp6OutDatagrams"] = sum(1); }
udp:::receive { @[args[2]->ip_ver == 4 ? "UdpInDatagrams" : "Udp6InDatagrams"] = sum(1); }
udp:::receive { @["datagram bytes"] = sum(args[4]->udp_length - 8); }

tcp:::send { @["TcpOutSegs+TcpRetransSegs"] = sum(1); }
tcp:::receive { @["TcpInSegs"] = sum(1); }
tcp:::send /args[4]->tcp_flags & TH_RST/ { @["TcpOutRsts"] = sum(1); }
tcp:::connect-request { @["TcpActiveOpens"] = sum(1); }
tcp:::accept-established { @["TcpPassiveOpens"] = sum(1); }
tcp:::connect-refused { @["TcpAttemptFails"] = sum(1); }
tcp:::send { @["stream bytes sent"] = sum(args[2]->ip_plength - args[4]->tcp_offset); }
mib:::tcpRetransBytes { @["stream bytes sent"] = sum(-arg0); }
mib:::tcpOutDataBytes { @["stream bytes"] = sum(arg0); }

/* The Guide's names are those of /proc, but for their first letter. */
mib:::tcp*Segs, mib:::tcp*Opens, mib:::tcpAttemptFails, mib:::tcpEstabResets, mib:::tcpOutRsts, mib:::icmp*Msgs,
mib:::icmp*DestUnreachs, mib:::icmp*Echo*, mib:::ipIn*s, mib:::ipOutRequests
/probename != "ipInCksumErrs"/
{
	@mib[strjoin(toupper(substr(probename, 0, 1)), substr(probename, 1))] = sum(arg0);
}
mib:::ipv6InReceives, mib:::ipv6InDelivers, mib:::ipv6OutRequests { @mib[strjoin("Ip6", substr(probename, 4))] = sum(arg0); }
mib:::udp*Datagrams, mib:::udpNoPorts
{
	@mib[strjoin(strjoin("Udp", substr(probename, 3)), strjoin("+Udp6", substr(probename, 3)))] = sum(arg0);
}

END { printa("probe\t%s\t%@d\n", @); printa("probe\t%s\t%@d\n", @mib); }
