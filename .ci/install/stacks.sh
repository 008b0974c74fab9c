#!/bin/sh
# tmux gives tests/stacks a real terminal, and curl a program.
set -eu
command -v tmux > /dev/null && command -v curl > /dev/null && exit
apt-get update -qq
apt-get install -qq -y --no-install-recommends curl tmux
