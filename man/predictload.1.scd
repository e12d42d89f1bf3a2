predictload(1)

# NAME

predictload - measure the latency and throughput of a predictd daemon

@help predictload

# SEE ALSO

*predictd*(1), *predictctl*(1), _/usr/share/doc/predictd/docs/predictload.md_
