// A string is built by copying it again and again.
// Cause: compute main.join
package main

import (
	"os"
	"strings"
)

//go:noinline
func join(count int, fixed bool) int {
	var builder strings.Builder
	text := ""
	for i := 0; i < count; i++ {
		if fixed {
			builder.WriteString("word ")
		} else {
			text += "word "
		}
	}
	return len(text) + builder.Len()
}

func main() {
	for i := 0; i < 4000; i++ {
		join(400, len(os.Args) > 1)
	}
}
