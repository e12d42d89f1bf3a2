# Turns argp's --help, printed without wrapping, into scdoc. `form` is program, command or keys.

function escaped(text) {
    gsub(/[\\*_`]/, "\\\\&", text)
    sub(/^[-.#|[]/, "\\\\&", text)
    return text
}

function end_literal() {
    if (in_literal)
        print "```"
    in_literal = 0
}

function section(title) {
    if (form == "program")
        print "# " title "\n"
}

function option(line,    name) {
    sub(/^ +/, "", line)
    name = line
    sub(/  .*/, "", name)
    line = substr(line, length(name) + 1)
    sub(/^ +/, "", line)
    if (form == "keys") {
        sub(/^--/, "", name)
        gsub(/-/, "_", name)
        sub(/=/, ": ", name)
    }
    print "*" escaped(name) "*\n\t" escaped(line) "\n"
}

BEGIN { part = "usage" }

part == "usage" && /^(Usage|  or): / {
    if (NR == 1)
        section("SYNOPSIS")
    sub(/^[^:]*: +/, "")
    if (form != "keys")
        print escaped($0) "\n"
    next
}

part == "usage" && /^ / { part = "options"; section("OPTIONS") }

part == "usage" {
    if (!described++)
        section("DESCRIPTION")
    if (form != "keys")
        print escaped($0)
    next
}

part == "options" && /^[^ ]/ { part = "notes"; section("NOTES") }

part == "options" && /^ [^ ].*:$/ { headed = 1; print "## " substr($0, 2, length($0) - 2) "\n"; next }
part == "options" && form != "program" && /--(help|usage|version) / { next }
part == "options" && /^ +-/ && (headed || form != "keys") { option($0) }
part == "options" || form == "keys" { next }

/^ / {
    if (!in_literal++)
        print "\n\n```"
    gsub(/[\\`]/, "\\\\&")
    print
    next
}

# troff would take a line that starts with a dot for a request, so a paragraph becomes one line.
NF { end_literal(); printf "%s ", escaped($0); next }
{ end_literal(); print "\n" }

END { end_literal(); print "\n" }
