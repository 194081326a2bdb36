// Goroutines that stop in every way. Each function named ...Leaf has one true stack.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

var rounds, sink int
var done sync.WaitGroup
var spinning, released int32
var there, back, baton = make(chan int), make(chan int), make(chan int, 1)
var nowhere *int

func pingLeaf()    {}
func pongLeaf()    {}
func alphaLeaf()   {}
func betaLeaf()    {}
func gammaLeaf()   {}
func deltaLeaf()   {}
func deepLeaf()    {}
func spinLeaf()    {}
func recoverLeaf() {}
func mainLeaf()    {}

func ping() {
	for i := 0; i < rounds; i++ {
		there <- i
		<-back
		pingLeaf()
	}
	done.Done()
}

func pong() {
	for i := 0; i < rounds; i++ {
		<-there
		pongLeaf()
		back <- i
	}
	done.Done()
}

// Its callers wait at the very same places, and show who they are only by its return.
func relay(laps int, leaf func()) {
	for i := 0; i < laps; i++ {
		<-baton
		runtime.Gosched()
		leaf()
		baton <- i
	}
}

func alpha() {
	for i := 0; i < rounds; i++ {
		relay(1, alphaLeaf)
	}
	done.Done()
}

func beta() {
	for i := 0; i < rounds; i++ {
		relay(1, betaLeaf)
	}
	done.Done()
}

// These two cannot be told apart until their ends.
func gamma() { relay(rounds, gammaLeaf); done.Done() }
func delta() { relay(rounds, deltaLeaf); done.Done() }

// Its stack must grow several times.
func descend(depth int) {
	var ballast [64]int
	if depth == 0 {
		runtime.Gosched()
		deepLeaf()
		return
	}
	descend(depth - 1)
	sink += ballast[depth%64]
}

func deep() { descend(50); done.Done() }

// It makes no call, so only a signal can stop it for the garbage collector.
func spin() {
	atomic.StoreInt32(&spinning, 1)
	for atomic.LoadInt32(&released) == 0 {
	}
	spinLeaf()
}

func spinner() { spin(); done.Done() }

func crash() { sink = *nowhere }

func guarded() {
	defer func() { runtime.Gosched(); recover() }()
	crash()
}

func survivor() { guarded(); recoverLeaf(); done.Done() }

func together(functions ...func()) {
	done.Add(len(functions))
	for _, function := range functions {
		go function()
	}
	done.Wait()
	mainLeaf()
}

func collector() {
	for atomic.LoadInt32(&spinning) == 0 {
		runtime.Gosched()
	}
	runtime.ReadMemStats(new(runtime.MemStats)) // stops the world
	atomic.StoreInt32(&released, 1)
	done.Done()
}

func main() {
	rounds, _ = strconv.Atoi(os.Args[1])
	baton <- 0
	together(ping, pong, alpha, beta, deep, survivor)
	together(gamma, delta)
	together(spinner, collector)
}
