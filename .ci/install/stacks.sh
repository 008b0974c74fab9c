#!/bin/sh
# tmux gives tests/stacks a real terminal.
set -eu
command -v tmux > /dev/null || { apt-get update -qq && apt-get install -qq -y --no-install-recommends tmux; }
