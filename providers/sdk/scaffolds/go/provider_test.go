package main

import (
	"testing"

	"github.com/sinter-sdk/sinter"
)

func TestCreateGreets(t *testing.T) {
	state, err := greeting.Create(&sinter.Call{UniqueName: "hello"}, Properties{Name: "Ann", Greeting: "Hello"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := state.Attributes.Message, "Hello, Ann!"; got != want {
		t.Errorf("the message is %q, not %q", got, want)
	}
}
