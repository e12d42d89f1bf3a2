predictd(1)

# NAME

predictd - serve Keras and ONNX models with low latency

@help predictd

# FILES

_/etc/predictd/predictd.yaml_
	The settings of predictd.service.

_/var/lib/predictd/models/_
	Its models. After changing them or the settings, run *systemctl reload predictd*.

_/run/predictd/predictd.sock_
	Its socket, for members of the group predictd. The units predictd-http.socket and predictd-tcp.socket add ports.

_/etc/credstore/predictd.token_, _/etc/credstore/predictd.publish_token_
	Its tokens, if it has any.

# SEE ALSO

*predictd.yaml*(5), *predictctl*(1), *predictload*(1), and the manual in _/usr/share/doc/predictd/_
