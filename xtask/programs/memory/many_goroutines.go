// More goroutines than threads, each with its own element, so the elements move from thread to thread.
package main

import (
	"os"
	"sync"
	"sync/atomic"
)

func main() {
	gap := 1
	if len(os.Args) > 1 {
		gap = 16
	}
	counts := make([]int64, 1024)
	var group sync.WaitGroup
	for worker := 0; worker < 8; worker++ {
		group.Add(1)
		go func(own *int64) {
			for i := 0; i < 8_000_000; i++ {
				atomic.AddInt64(own, 1)
			}
			group.Done()
		}(&counts[worker*gap])
	}
	group.Wait()
}
