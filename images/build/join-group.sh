#!/bin/sh
# Adds the agent to the group $1.
exec usermod --append --groups "$1" agent
