// Each goroutine has its own shard and lock, and the shards are neighbours.
package main

import (
	"os"
	"sync"
)

type shard struct {
	lock  sync.Mutex
	items int64
}

func main() {
	gap := 1
	if len(os.Args) > 1 {
		gap = 8
	}
	shards := make([]shard, 256)
	var group sync.WaitGroup
	for worker := 0; worker < 2; worker++ {
		group.Add(1)
		go func(own *shard) {
			for i := 0; i < 15_000_000; i++ {
				own.lock.Lock()
				own.items++
				own.lock.Unlock()
			}
			group.Done()
		}(&shards[worker*gap])
	}
	group.Wait()
}
