package props

func faults(n int, value any, done chan int, change func()) {
	if n = 1; n > 0 { // want
	} else if n += 2; n > 0 { // want
	}
	if n++; n > 0 { // want
	}
	if change(); n > 0 { // want
	}
	if done <- n; n > 0 { // want
	}
	switch n--; { // want
	}
	switch change(); value.(type) { // want
	}
}

func allowed(known map[int]int, value any, check func() error) {
	if err := check(); err != nil {
	}
	if n, ok := known[0]; ok && n > 0 {
	}
	switch n := len(known); n {
	}
	switch value.(type) {
	}
	for n := 0; n < 2; n++ {
	}
}
