# Turns a --help into a man page. The variables page, version and pages come from manual.sh.
#
# A help opens with "Usage:", up to an empty line, and then with a sentence that says what the
# program does. After that an indented line is an option, a command (under "Commands:") or else an
# example. Two spaces or more part an option or a command from its meaning.

function escape(text) {
    gsub(/\\/, "&e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return "\\&" text
}

# Starts a section or a kind of block, unless it is the present one.
function enter(new_section, new_block) {
    if (block == "example" && new_block != block)
        body = body ".EE\n.RE\n"
    if (new_section != section)
        body = body ".SH " new_section "\n"
    else if (new_block != block && new_block != "item")
        body = body ".PP\n"
    if (new_block == "example" && new_block != block)
        body = body ".RS 4\n.EX\n"
    section = new_section
    block = new_block
}

# "-o, --output RUN": the names in bold, and the value in italics.
function item(line,    term, value) {
    sub(/^ +/, "", line)
    match(line, /  +/)
    term = substr(line, 1, RSTART - 1)
    line = substr(line, RSTART + RLENGTH)
    if (match(term, / [^-].*/)) {
        value = " \\fI" escape(substr(term, RSTART + 1)) "\\fR"
        term = substr(term, 1, RSTART - 1)
    }
    body = body ".TP 4\n\\fB" escape(term) "\\fR" value "\n" escape(line) "\n"
}

NR == 1, /^$/ {
    if (NF) {
        enter("SYNOPSIS", "usage")
        body = body (NR > 1 && /^       [^ ]/ ? ".br\n" : "")
        sub(/^(Usage:)? +/, "")
        body = body escape($0) "\n"
    }
    next
}
/^$/ { if (block == "text") block = ""; next }
/^Commands:$/ { enter("COMMANDS", "item"); next }
/^Options:$/ { enter("OPTIONS", "item"); next }
/^  (-[a-zA-Z],|   ) --[^ ]+( [^ ]+)?  / { enter("OPTIONS", "item"); item($0); next }
/^  / && section == "COMMANDS" { item($0); next }
/^  / { enter(section, "example"); body = body escape(substr($0, 3)) "\n"; next }
{
    enter(section == "SYNOPSIS" ? "DESCRIPTION" : section, "text")
    body = body escape($0) "\n"
    about = about $0 " "
}

END {
    enter("SEE ALSO", "text")
    sub(/[.:;] .*/, "", about)
    print ".TH " toupper(page) " 1 \"\" \"" version "\" \"gpuprof manual\"\n.nh\n.ad l\n.SH NAME"
    print page " \\- " escape(tolower(substr(about, 1, 1)) substr(about, 2))
    printf "%s", body
    count = split(pages, names, " ")
    for (i = 1; i <= count; i++)
        if (names[i] != page && (i == 1 || page == names[1]))
            print "\\fB" escape(names[i]) "\\fR(1),"
    print "and the full manual in \\fIshare/doc/gpuprof\\fR, under the same prefix as this page."
}
