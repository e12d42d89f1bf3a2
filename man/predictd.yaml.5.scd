predictd.yaml(5)

# NAME

predictd.yaml - the settings of predictd

# DESCRIPTION

*predictd --config* reads its settings from a YAML file. Every key is optional, and is also a flag, which overrides the
file. A key whose flag may be repeated takes a list. The key *models* maps each model's name to its file, or to its own
*file* and settings.

# KEYS

@keys predictd

# EXAMPLE

@file ../config/predictd.yaml

# SEE ALSO

*predictd*(1), _/usr/share/doc/predictd/docs/settings.md_
