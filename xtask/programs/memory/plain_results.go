// Goroutines add to their own elements of a slice of results, with no atomics.
package main

import (
	"os"
	"sync"
)

type result struct{ byKind [4]int64 }

func main() {
	gap := 1
	if len(os.Args) > 1 {
		gap = 4
	}
	results, inputs := make([]result, 128), make([]int64, 4096)
	for i := range inputs {
		inputs[i] = int64(i * i / 3)
	}
	var group sync.WaitGroup
	for worker := 0; worker < 2; worker++ {
		group.Add(1)
		go func(own *result) {
			for round := 0; round < 60_000; round++ {
				for _, input := range inputs {
					own.byKind[input&3] += input
				}
			}
			group.Done()
		}(&results[worker*gap])
	}
	group.Wait()
}
