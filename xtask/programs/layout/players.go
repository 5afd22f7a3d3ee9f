// Players are picked at random, and the three fields that are read are on three lines.
package main

import (
	"fmt"
	"sync"
)

// layout: begin
type Player struct {
	score int64
	sync.Mutex
	name      string
	inventory [24]int32
	level     int32
	friends   []*Player
	titles    map[string]int
	quests    [10]int64
	onLogin   func(*Player) error
	online    bool
}

// layout: end

//go:noinline
func rank(players []Player, times int) (sum int64) {
	state := uint64(1)
	for i := 0; i < times; i++ {
		state = state*6364136223846793005 + 1442695040888963407
		player := &players[state>>48]
		sum += player.score + int64(player.level)
		if player.online {
			sum++
		}
	}
	return sum
}

func main() {
	players := make([]Player, 1<<16)
	for i := range players {
		players[i].score = int64(i)
	}
	fmt.Println(rank(players, 60000000))
}
