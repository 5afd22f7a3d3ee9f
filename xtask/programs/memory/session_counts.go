// Hundreds of objects of one type, in which one goroutine counts what is sent and another what is received.
package main

import (
	"os"
	"sync"
	"sync/atomic"
)

type session struct {
	sent, received int64
	_              [112]byte
	receivedApart  int64
	_              [120]byte
}

func main() {
	padded := len(os.Args) > 1
	sessions := make([]*session, 300)
	for i := range sessions {
		sessions[i] = new(session)
	}
	var group sync.WaitGroup
	each := func(seed uint32, count func(*session)) {
		for i := 0; i < 25_000_000; i++ {
			seed = seed*1664525 + 1013904223
			count(sessions[(seed>>8)%300])
		}
		group.Done()
	}
	group.Add(2)
	go each(1, func(s *session) { atomic.AddInt64(&s.sent, 1) })
	if padded {
		go each(2, func(s *session) { atomic.AddInt64(&s.receivedApart, 1) })
	} else {
		go each(2, func(s *session) { atomic.AddInt64(&s.received, 1) })
	}
	group.Wait()
}
