predictctl(1)

# NAME

predictctl - call a predictd daemon, or examine a model file

@help predictctl

# COMMANDS

@commands predictctl

# SEE ALSO

*predictd*(1), *predictload*(1), _/usr/share/doc/predictd/docs/predictctl.md_
