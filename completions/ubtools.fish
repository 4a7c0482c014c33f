# The programs work out the words themselves. The vendor has a ubctl too, which must not be asked.
function __ubtools_offers
    set -l words (commandline -opc)
    set -l begun (commandline -ct)
    set -l program (string replace -r '^ubctl$' ubtools $words[1])
    set -l offers ($program --complete $words[2..] "$begun" 2>/dev/null)
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$begun"
    end
end

for program in ubtools ubctl ubdump ubperf ubping ubtop soft-ub
    complete -e -c $program
    complete -c $program -f -a '(__ubtools_offers)'
end
