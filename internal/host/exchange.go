package host

import (
	"io"
	"sync"
	"sync/atomic"
)

// Exchange is an operation under way, as a stream of plain messages. The host says what it needs next, and
// keeps its locks while the caller answers. So the caller alone reads its secrets and its repositories, and
// builds its images, and it does so only when an operation has come to need them.
type Exchange[Need, Answer, Result any] struct {
	calls chan Call[Need]
	ended chan struct{}
	// waiting has a waiter for the ID of each call that has no answer yet.
	waiting sync.Map
	lastID  atomic.Int64
	result  Result
	err     error
}

// Call is one need of an operation. Several may wait for their answers at once.
type Call[Need any] struct {
	ID   int64
	Need Need
}

type waiter[Answer any] struct {
	stream io.Writer
	answer chan Answer
}

// Begin starts an operation, which puts its needs through ask.
func Begin[Need, Answer, Result any](operation func(ask func(Need, io.Writer) Answer) (Result, error)) *Exchange[Need, Answer, Result] {
	e := &Exchange[Need, Answer, Result]{calls: make(chan Call[Need]), ended: make(chan struct{})}
	go func() {
		defer close(e.ended)
		e.result, e.err = operation(e.ask)
	}()
	return e
}

func (e *Exchange[Need, Answer, Result]) ask(need Need, stream io.Writer) (answer Answer) {
	id, w := e.lastID.Add(1), waiter[Answer]{stream, make(chan Answer, 1)}
	e.waiting.Store(id, w)
	defer e.waiting.Delete(id)
	select {
	case e.calls <- Call[Need]{id, need}:
		return <-w.answer
	case <-e.ended:
		return answer
	}
}

func (e *Exchange[Need, Answer, Result]) waiter(id int64) waiter[Answer] {
	stored, _ := e.waiting.Load(id)
	return stored.(waiter[Answer])
}

// Next waits for a call, which must then be answered. It gives false once the operation has ended.
func (e *Exchange[Need, Answer, Result]) Next() (call Call[Need], more bool) {
	select {
	case call = <-e.calls:
		return call, true
	case <-e.ended:
		return call, false
	}
}

// Stream takes the bytes that a call asks for, until the call is answered.
func (e *Exchange[Need, Answer, Result]) Stream(id int64) io.Writer { return e.waiter(id).stream }

// Answer ends a call.
func (e *Exchange[Need, Answer, Result]) Answer(id int64, answer Answer) {
	e.waiter(id).answer <- answer
}

// Result is that of the operation, once Next has given false.
func (e *Exchange[Need, Answer, Result]) Result() (Result, error) { return e.result, e.err }

// Serve is the caller's side of an exchange. It answers each call until the operation has ended.
func Serve[Need, Answer, Result any](e *Exchange[Need, Answer, Result], answer func(Need, io.Writer) Answer) (Result, error) {
	var answering sync.WaitGroup
	for call, more := e.Next(); more; call, more = e.Next() {
		answering.Go(func() { e.Answer(call.ID, answer(call.Need, e.Stream(call.ID))) })
	}
	answering.Wait()
	return e.Result()
}
