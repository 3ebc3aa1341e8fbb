#!/bin/sh
set -eu
for word in one two; do
	echo "int puts(const char *); int main(void) { return puts(\"$word\") < 0; }" >main.c
	gcc -o program main.c && ./program
done
echo 'module program' >go.mod && rm main.c program
echo 'package main; func main() { println("three") }' >main.go
GOCACHE=$HOME/go-cache go build && ./program 2>&1
