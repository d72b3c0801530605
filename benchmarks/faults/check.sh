#!/bin/sh
# The projects' check: check.sh RECORDS. It appends each commit that it passes to RECORDS/checked.
# At a landing it fails on a card's draft if RECORDS/CARD.breaks exists, with the words on which agent.py acts.
set -eu

sleep 0.1
test -f README
case $PWD in *.landing)
    for file in cards/*; do
        read -r card version <"$file"
        if [ "$version" = draft ] && [ -e "$1/$card.breaks" ]; then
            echo "This is only a draft."
            exit 1
        fi
    done
    ;;
esac
git rev-parse HEAD >>"$1/checked"
