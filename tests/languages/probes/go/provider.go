// Shows what the SDK does with each kind of answer.
package main

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/sinter-sdk/sinter"
	"github.com/sinter-sdk/sinter/tcp"
	"github.com/sinter-sdk/sinter/web"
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
	return &State{ID: call.UniqueName, Attributes: Attributes{result}, Private: []byte("kept")}
}

func deliberateCrash() {
	panic("out of cheese")
}

func ping(server sinter.Object) (string, error) {
	port, _ := server["port"].(json.Number).Int64()
	connection, err := tcp.Open(server["host"].(string), uint16(port))
	if err != nil {
		return "", err
	}
	defer connection.Close()
	authorities, _ := server["authorities"].(string)
	if _, err := connection.StartTLS(tcp.TLS{Authorities: authorities}); err != nil {
		return "", err
	}
	if _, err := io.WriteString(connection, "ping\n"); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(connection).ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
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
		slog.Info(fmt.Sprint("about to crash with ", properties.Value))
		deliberateCrash()
	case "blame":
		return nil, fmt.Errorf("not this one%w", sinter.At("/value"))
	case "log":
		slog.Debug("probe says debug")
		slog.Info("probe says info")
		slog.Warn("probe says warn")
		slog.Error("probe says error")
		return state(call, nil), nil
	case "secret":
		minted := state(call, sinter.Object{"open": "plain", "token": "minted-" + call.UniqueName})
		minted.Secret = []string{"/result/token"}
		return minted, nil
	case "file":
		if err := os.WriteFile(properties.Value.(string), []byte("written"), 0o644); err != nil {
			return nil, err
		}
		content, err := os.ReadFile(properties.Value.(string))
		return state(call, string(content)), err
	case "tls":
		line, err := ping(properties.Value.(sinter.Object))
		if err != nil {
			return nil, err
		}
		return state(call, line), nil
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
	if properties.Mode == "file" {
		if _, err := os.Stat(properties.Value.(string)); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
	}
	return &Existing{Properties: properties, State: *sinter.Stored[Attributes](call)}, sinter.ErrUnchecked
}

func remove(_ *sinter.Call, old Existing) error {
	if old.Properties.Mode != "file" {
		return nil
	}
	return os.RemoveAll(old.Properties.Value.(string))
}

func plan(_ *sinter.Call, plan *sinter.Plan[Properties, Attributes]) error {
	if plan.Properties.Mode != "picky" {
		return nil
	}
	if plan.Known("/value") {
		return fmt.Errorf("value is known%w", sinter.At("/value"))
	}
	return fmt.Errorf("value is unknown%w", sinter.At("/value"))
}

func recall(_ *sinter.Call, old Existing, arguments json.RawMessage) (*State, error) {
	var given struct{ Word string }
	if err := json.Unmarshal(arguments, &given); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s and %s", old.State.Private, given.Word)
}

var probe = sinter.Resource[Properties, Attributes]{
	Name:             "Probe",
	RepeatableCreate: true,
	Create:           create,
	Update:           update,
	Delete:           remove,
	Check:            check,
	Read:             read,
	Plan:             plan,
	Actions:          map[string]sinter.Action[Properties, Attributes]{"recall": recall},
}

type Login struct {
	User string `json:"user"`
}

type Credentials struct {
	User string `json:"user"`
	Line string `json:"line"`
}

const template = `
parameters: {user: {type: string}, token: {type: string}}
resources:
  line: {type: test::Value, properties: {value: "${params.token}"}}
outputs: {user: {value: "${params.user}"}, line: {value: "${line.value}"}}
`

var account = sinter.Composite[Login, Credentials]{
	Name: "Account",
	Expand: func(_ *sinter.Call, login Login) (sinter.ChildStack, error) {
		parameters := sinter.Object{"user": login.User, "token": "token-of-" + login.User}
		return sinter.ChildStack{Template: template, Parameters: parameters, Secret: []string{"/token"}}, nil
	},
}

type Addressee struct {
	Addressee string `json:"addressee"`
}

type Message struct {
	Message string `json:"message"`
}

func sign(_ *sinter.Call, old sinter.Existing[Addressee, Message], arguments json.RawMessage) (*sinter.State[Message], error) {
	var given struct{ By string }
	if err := json.Unmarshal(arguments, &given); err != nil {
		return nil, err
	}
	old.State.Attributes.Message += " -- " + given.By
	return &old.State, nil
}

var greeting = sinter.Resource[Addressee, Message]{
	Name:        "Greeting",
	Description: "A later release of the scaffold's type, in which `name` has become `addressee`.",
	Create: func(call *sinter.Call, _ Addressee) (*sinter.State[Message], error) {
		return &sinter.State[Message]{ID: call.UniqueName, Attributes: Message{fmt.Sprintf("%x", rand.Text())}}, nil
	},
	Delete:       func(*sinter.Call, sinter.Existing[Addressee, Message]) error { return nil },
	Actions:      map[string]sinter.Action[Addressee, Message]{"sign": sign},
	StateVersion: 1,
	Upgrade: func(_ *sinter.Call, _ uint32, old *sinter.Existing[sinter.Object, sinter.Object]) error {
		old.Properties = sinter.Object{"addressee": old.Properties["name"]}
		return nil
	},
}

type Search struct {
	Text   string `json:"text"`
	Prefix string `json:"prefix"`
}

type Word struct {
	Word  string `json:"word"`
	Token string `json:"token"`
}

var word = sinter.LookUp[Search, Word]{
	Name: "Word",
	Find: func(_ *sinter.Call, search Search) (matches []sinter.Match[Word], _ error) {
		for _, word := range strings.Fields(search.Text) {
			if strings.HasPrefix(word, search.Prefix) {
				matches = append(matches, sinter.Match[Word]{Attributes: Word{word, "minted-" + word}, Secret: []string{"/token"}})
			}
		}
		return matches, nil
	},
}

func init() {
	sinter.Serve(sinter.Provider{Name: "probe", Version: "0.2.0", Types: []sinter.Type{probe, account, greeting, word}})
}

func main() {}
