// Shows what the SDK does with each kind of answer.
package main

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"

	"sinter"
	"sinter/web"
)

type Properties struct {
	Mode  string `json:"mode"`
	Value any    `json:"value,omitempty"`
}

type Attributes struct {
	Result any `json:"result"`
}

type (
	State    = sinter.State[Attributes]
	Existing = sinter.Existing[Properties, Attributes]
)

func state(call *sinter.Call, result any) *State {
	// What the host passed in must outlive a collection.
	runtime.GC()
	return &State{ID: call.UniqueName, Attributes: Attributes{result}}
}

func create(call *sinter.Call, properties Properties) (*State, error) {
	switch properties.Mode {
	case "steps":
		return nil, sinter.Pending{Checkpoint: []byte("a"), RetryAfter: time.Millisecond}
	case "lost":
		if !call.Uncertain {
			return nil, fmt.Errorf("no answer%w", sinter.Interrupted)
		}
		return state(call, "found again"), nil
	case "half":
		return state(call, nil), errors.New("half made")
	case "crash":
		panic("out of cheese")
	case "post", "post-and-crash":
		var answer any
		request := map[string]string{"text": strings.Repeat("é", 50000)}
		header := http.Header{"Idempotency-Key": {call.Key}}
		if _, err := web.JSON("POST", properties.Value.(string), header, request, &answer); err != nil {
			return nil, err
		}
		if properties.Mode == "post-and-crash" {
			panic("absent")
		}
		return state(call, answer), nil
	}
	return state(call, properties.Value), nil
}

func update(call *sinter.Call, old Existing, properties Properties) (*State, error) {
	if properties.Mode != old.Properties.Mode {
		return nil, sinter.NeedsReplacement
	}
	return state(call, properties.Value), nil
}

func check(call *sinter.Call, check sinter.Check[Properties, Attributes]) (*State, error) {
	trail := string(check.Checkpoint) + "+"
	if len(trail) == 3 {
		return state(call, trail), nil
	}
	return nil, sinter.Pending{Checkpoint: []byte(trail), RetryAfter: time.Millisecond}
}

func read(call *sinter.Call, _ string, properties Properties) (*Existing, error) {
	return &Existing{Properties: properties, State: *sinter.Stored[Attributes](call)}, sinter.ErrUnchecked
}

func init() {
	sinter.Serve(sinter.Provider{Name: "probe", Version: "0.2.0", Types: []sinter.Type{
		sinter.Resource[Properties, Attributes]{
			Name:             "Probe",
			RepeatableCreate: true,
			Create:           create,
			Update:           update,
			Delete:           func(*sinter.Call, Existing) error { return nil },
			Check:            check,
			Read:             read,
		},
	}})
}

func main() {}
