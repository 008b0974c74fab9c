// Package stream waits for the host without stopping the other goroutines, as a blocking import would.
package stream

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sinter-sdk/sinter/internal/abi"
	poll "github.com/sinter-sdk/sinter/internal/wasi_io_poll"
	streams "github.com/sinter-sdk/sinter/internal/wasi_io_streams"
)

const (
	firstPause   = 100 * time.Microsecond
	longestPause = 20 * time.Millisecond
	largestRead  = 64 << 10
)

// ErrBroken says that a stream failed before its end.
var ErrBroken = errors.New("the connection broke")

// Await repeats `step` until that is done or fails. It holds `lock` only during a step.
func Await(lock *sync.Mutex, step func() (done bool, err error)) error {
	for pause := firstPause; ; pause = min(pause+pause/4, longestPause) {
		lock.Lock()
		done, err := step()
		lock.Unlock()
		if done || err != nil {
			return err
		}
		time.Sleep(pause)
	}
}

// Ready asks a new subscription, and drops it.
func Ready(event *poll.Pollable) bool {
	defer event.Drop()
	return event.Ready()
}

// Read gives what has arrived, which may be nothing.
func Read(input *streams.InputStream, buffer []byte) (int, error) {
	if !Ready(input.Subscribe()) {
		return 0, nil
	}
	chunk := input.Read(uint64(min(len(buffer), largestRead)))
	if chunk.Tag() == abi.ResultOk {
		return copy(buffer, chunk.Ok()), nil
	}
	if chunk.Err().Tag() == streams.StreamErrorClosed {
		return 0, io.EOF
	}
	return 0, ErrBroken
}
