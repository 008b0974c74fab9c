package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/sinter-sdk/sinter"
)

type Trial struct {
	Name   string `json:"name"`
	Target string `json:"target"`
}

type Result struct {
	Result string `json:"result"`
}

// trial uses the standard library's network in the way that `name` says.
var trial = sinter.Resource[Trial, Result]{
	Name: "Trial",
	Create: func(call *sinter.Call, trial Trial) (*sinter.State[Result], error) {
		result, err := trials[trial.Name](trial.Target)
		if err != nil {
			return nil, err
		}
		return &sinter.State[Result]{ID: call.UniqueName, Attributes: Result{fmt.Sprint(result)}}, nil
	},
	Delete: func(*sinter.Call, sinter.Existing[Trial, Result]) error { return nil },
}

var trials = map[string]func(target string) (any, error){
	"get":      get,
	"together": together,
	"patience": func(url string) (any, error) {
		_, err := (&http.Client{Timeout: 50 * time.Millisecond}).Get(url)
		return os.IsTimeout(err), nil
	},
	"stream":     stream,
	"echo":       echo,
	"overtaken":  overtaken,
	"unanswered": unanswered,
}

// overtaken fails while another goroutine waits for the answer to a write.
func overtaken(url string) (any, error) {
	go func() { _, _ = http.Post(url, "application/json", bytes.NewBufferString("{}")) }()
	collect()
	return nil, errors.New("another step failed")
}

func unanswered(address string) (any, error) {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintln(connection, "CREATE")
	return bufio.NewReader(connection).ReadString('\n')
}

func get(url string) (any, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	return response.StatusCode, response.Body.Close()
}

func together(url string) (any, error) {
	ended := make(chan error)
	for range 3 {
		go func() {
			_, err := get(url)
			ended <- err
		}()
	}
	return "answered", errors.Join(<-ended, <-ended, <-ended)
}

// stream reads the first line of a body that never ends, and leaves it to the collector.
func stream(url string) (any, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	collect()
	return line, err
}

func collect() {
	for range 3 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

// echo sends more than a connection holds, so that it can end only if both directions go on at once.
func echo(address string) (any, error) {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	_ = connection.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	if _, err := connection.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("a deadline gave %v", err)
	}
	_ = connection.SetDeadline(time.Time{})
	sent, ended := bytes.Repeat([]byte("0123456"), 2<<20), make(chan error, 1)
	go func() {
		_, err := connection.Write(sent)
		ended <- errors.Join(err, connection.(interface{ CloseWrite() error }).CloseWrite())
	}()
	received := bytes.NewBuffer(make([]byte, 0, len(sent)+bytes.MinRead))
	_, err = io.Copy(received, connection)
	err = errors.Join(err, <-ended)
	collect()
	return bytes.Equal(sent, received.Bytes()), err
}
