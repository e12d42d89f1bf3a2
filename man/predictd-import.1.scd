predictd-import(1)

# NAME

predictd-import - read a model file on behalf of predictd

@help predictd-import

# SEE ALSO

*predictd*(1), *predictctl*(1), _/usr/share/doc/predictd/docs/models.md_
