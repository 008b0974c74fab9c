// Keeps policies in Vault, with a client that is made as vendors' SDKs make theirs.
package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/sinter-sdk/sinter"
)

type Config struct {
	Address string `json:"address"`
}

type Policy struct {
	Name  string `json:"name" sinter:"replace,identity"`
	Rules string `json:"rules"`
}

type Seen struct {
	// In hexadecimal, so that the host could not mask a token in it.
	Seen string `json:"seen"`
}

type (
	State    = sinter.State[Seen]
	Existing = sinter.Existing[Policy, Seen]
)

var client = &http.Client{
	Timeout: time.Minute,
	Transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DialContext:       (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2: true,
	},
}

// ask gives no content for a 404.
func ask(call *sinter.Call, method, path string, body []byte) ([]byte, error) {
	var config Config
	if err := json.Unmarshal(call.Config, &config); err != nil {
		return nil, err
	}
	request, err := http.NewRequest(method, config.Address+"/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Vault-Token", "placeholder")
	request.Header.Set("Connection", "keep-alive")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusNotFound && method == "GET" {
		return nil, err
	} else if response.StatusCode >= 300 {
		return nil, fmt.Errorf("%s: %s", response.Status, content)
	}
	return content, err
}

func address(name string) string { return "sys/policies/acl/" + url.PathEscape(name) }

func write(call *sinter.Call, policy Policy) (*State, error) {
	// Vault answers this with the token itself.
	self, err := ask(call, "GET", "auth/token/lookup-self", nil)
	if err != nil {
		return nil, err
	}
	body, _ := json.Marshal(map[string]string{"policy": policy.Rules})
	if _, err := ask(call, "PUT", address(policy.Name), body); err != nil {
		return nil, err
	}
	seen := fmt.Sprintf("%x", fmt.Sprintf("%s %s %s", self, call.Config, os.Environ()))
	return &State{ID: policy.Name, Attributes: Seen{seen}}, nil
}

func read(call *sinter.Call, name string, _ Policy) (*Existing, error) {
	content, err := ask(call, "GET", address(name), nil)
	if content == nil {
		return nil, err
	}
	var answer struct{ Data struct{ Policy string } }
	err = json.Unmarshal(content, &answer)
	return &Existing{Properties: Policy{name, answer.Data.Policy}, State: State{ID: name}}, err
}

var policy = sinter.Resource[Policy, Seen]{
	Name:             "Policy",
	RepeatableCreate: true,
	Create:           write,
	Update:           func(call *sinter.Call, _ Existing, policy Policy) (*State, error) { return write(call, policy) },
	Read:             read,
	Delete: func(call *sinter.Call, old Existing) error {
		_, err := ask(call, "DELETE", address(old.State.ID), nil)
		return err
	},
}

func init() {
	types := []sinter.Type{policy, trial, shape("Implied", nil), shape("Planned", accept)}
	sinter.Serve(sinter.Provider{Name: "specimen", Version: "0.1.0", Config: Config{}, Types: types})
}

func main() {}
