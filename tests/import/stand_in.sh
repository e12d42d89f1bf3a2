#!/bin/sh
# Takes the import program's place for launch_test.c. The "file" names what to do.
for file; do :; done
case $file in
crash) kill -SEGV $$ ;;
hang) exec sleep 60 ;;
descriptors) exec ls /proc/self/fd ;;
signals) exec grep -E '^Sig(Blk|Ign)' /proc/self/status ;;
*) exec "$REAL_PROGRAM" "$@" ;;
esac
