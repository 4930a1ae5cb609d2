// Whole concurrent programs, in the shapes that people write.
package main

import (
	"sync"
	"time"
)

func init() {
	workloads["sieve"] = sieve
	workloads["requests"] = requests
	workloads["broadcast"] = broadcast
	workloads["forkjoin"] = forkJoin
	workloads["queue"] = queue
	workloads["crawl"] = crawl
}

func expect(rightResult bool) {
	if !rightResult {
		panic("the workload computed a wrong result")
	}
}

// A chain of 1,400 filters, one for each prime, joined by rendezvous channels. An operation is about one hop.
func sieve() {
	const lastPrime = 11657
	numbers := make(chan int)
	go func(out chan<- int) {
		for n := 2; n <= lastPrime; n++ {
			out <- n
		}
		close(out)
	}(numbers)
	found := 0
	for prime, ok := <-numbers; ok; prime, ok = <-numbers {
		found++
		rest := make(chan int)
		go func(in <-chan int, out chan<- int, prime int) {
			for n := range in {
				if n%prime != 0 {
					out <- n
				}
			}
			close(out)
		}(numbers, rest, prime)
		numbers = rest
	}
	expect(found == 1400)
}

// A hundred clients of eight workers. Each request has a new reply channel, and a timeout that never fires.
func requests() {
	type request struct {
		value int
		reply chan int
	}
	pending := make(chan request, 32)
	for worker := 0; worker < 8; worker++ {
		go func() {
			for next := range pending {
				next.reply <- next.value + 1
			}
		}()
	}
	parallel(100, func(int) {
		for i := 0; i < operations/100; i++ {
			reply := make(chan int, 1)
			pending <- request{i, reply}
			timeout := time.NewTimer(time.Minute)
			select {
			case answer := <-reply:
				expect(answer == i+1)
			case <-timeout.C:
				expect(false)
			}
			timeout.Stop()
		}
	})
	close(pending)
}

// One publisher and a hundred subscribers, who all watch one more channel for a stop. An operation is a delivery.
func broadcast() {
	const subscribers = 100
	stop := make(chan struct{})
	var feeds [subscribers]chan int
	for i := range feeds {
		feeds[i] = make(chan int, 8)
	}
	parallel(subscribers+1, func(id int) {
		for i := 0; i < operations/subscribers; i++ {
			if id == subscribers {
				for _, feed := range feeds {
					feed <- i
				}
				continue
			}
			select {
			case news := <-feeds[id]:
				expect(news == i)
			case <-stop:
				return
			}
		}
	})
}

// Divide and conquer: one half in a new goroutine, the other in this one.
func forkJoin() { expect(countLeaves(operations) == operations) }

func countLeaves(count int) int {
	if count == 1 {
		return 1
	}
	half := make(chan int, 1)
	go func() { half <- countLeaves(count / 2) }()
	rest := countLeaves(count - count/2)
	return rest + <-half
}

// Four producers and four consumers of a bounded queue made of a mutex and two condition variables.
func queue() {
	var lock sync.Mutex
	hasRoom, hasItem := sync.NewCond(&lock), sync.NewCond(&lock)
	items := 0
	parallel(8, func(id int) {
		mine, theirs, step, stuckAt := hasRoom, hasItem, 1, 16
		if id%2 == 1 {
			mine, theirs, step, stuckAt = hasItem, hasRoom, -1, 0
		}
		for i := 0; i < operations/4; i++ {
			lock.Lock()
			for items == stuckAt {
				mine.Wait()
			}
			items += step
			lock.Unlock()
			theirs.Signal()
		}
	})
	expect(items == 0)
}

// A goroutine for each job, at most 64 at once. All consult a shared table, and one in sixteen writes to it.
func crawl() {
	var lock sync.RWMutex
	var visits [256]int
	var group sync.WaitGroup
	places := make(chan struct{}, 64)
	for job := 0; job < operations; job++ {
		job := job
		places <- struct{}{}
		group.Add(1)
		go func() {
			defer group.Done()
			lock.RLock()
			expect(visits[job%256] < operations)
			lock.RUnlock()
			if job%16 == 0 {
				lock.Lock()
				visits[job%256]++
				lock.Unlock()
			}
			<-places
		}()
	}
	group.Wait()
}
