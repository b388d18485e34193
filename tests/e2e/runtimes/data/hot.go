// Spends its time in hot, under middle. It also calls functions whose arguments a script reads.
package main

import "os"

type point struct{ x, y int }

//go:noinline
func hot(n int) int {
	sum := 0
	for i := 0; i < n; i++ {
		sum = sum*31 + i%7
	}
	return sum
}

//go:noinline
func middle(n int) int { return hot(n) + 1 }

//go:noinline
func mixed(small int8, name string, scale float64, at *point, whole point, last int64) (int, bool) {
	return int(small) + len(name) + int(scale) + at.y + whole.x + int(last), true
}

// Its frame is so large that some calls must grow the stack, and then start again.
//
//go:noinline
func down(n int) int {
	var pad [64]int
	pad[n%64] = n
	if n == 0 {
		return 0
	}
	return down(n-1) + pad[n%64]
}

func main() {
	done := make(chan int)
	go func() { done <- down(499) }()
	sum, _ := mixed(-3, "seven", 2.5, &point{1, 20}, point{300, 4}, 4000)
	sum += <-done
	for i := 0; i < 20; i++ {
		sum += middle(500000)
	}
	if sum == 0 {
		os.Exit(1)
	}
}
