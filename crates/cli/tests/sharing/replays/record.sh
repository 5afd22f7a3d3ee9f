#!/bin/sh
# Records the replays again, with the hwtally on PATH. It needs x86-64 and two idle CPUs.
set -eu
replays=$(cd "$(dirname "$0")" && pwd)
mkdir /tmp/replays
trap 'rm -r /tmp/replays' EXIT
cd "$replays/../programs"
cc -O2 -c harness.c -o /tmp/replays/harness.o
while read -r source level; do
    name=$(basename "${source%.*}")-O$level
    case $source in *.cpp) compiler=c++ ;; *) compiler=cc ;; esac
    $compiler -O"$level" -g -gz -ffile-prefix-map="$PWD"=. -Wl,-z,noseparate-code -pthread \
        "$source" /tmp/replays/harness.o -o "/tmp/replays/$name"
done <<END
guilty/net_stats.c 2
guilty/per_thread_counts.c 0
guilty/reader_beside_writer.c 0
guilty/reader_beside_writer.c 2
guilty/shared_mapping.c 2
guilty/interleaved.c 2
guilty/count_matches.c 2
guilty/mild.c 2
guilty/lock_beside_data.cpp 2
innocent/padded.c 2
innocent/read_only.c 0
innocent/spinning_turns.c 2
innocent/phases.c 2
innocent/forked_copies.c 2
innocent/rare_neighbour.c 2
innocent/test_and_set.cpp 2
END
cd /tmp/replays
for name in *-O?; do
    env -i PATH="$PATH" hwtally c2c record --source inferred -q -N -z19 -o "$name.data" -- "./$name"
    cp "$name" "$name.data" "$replays"
done
