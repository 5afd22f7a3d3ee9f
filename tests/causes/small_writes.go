// A file is written with no bufio.Writer.
// Cause: kernel main.dump
package main

import (
	"bufio"
	"io"
	"os"
)

//go:noinline
func dump(out io.Writer) {
	row := []byte("row\n")
	for i := 0; i < 600000; i++ {
		out.Write(row)
	}
}

func main() {
	file, _ := os.Create("rows")
	os.Remove("rows")
	if len(os.Args) > 1 {
		dump(bufio.NewWriter(file))
	} else {
		dump(file)
	}
}
