package main

import "github.com/sinter-sdk/sinter"

type Properties struct {
	Name     string `json:"name" doc:"Whom to greet." sinter:"minLength=1"`
	Greeting string `json:"greeting" default:"Hello"`
}

type Attributes struct {
	Message string `json:"message"`
}

type (
	State    = sinter.State[Attributes]
	Existing = sinter.Existing[Properties, Attributes]
)

var greeting = sinter.Resource[Properties, Attributes]{
	Name:             "Greeting",
	Description:      "A message for somebody.",
	RepeatableCreate: true,
	Create: func(call *sinter.Call, properties Properties) (*State, error) {
		return &State{ID: call.UniqueName, Attributes: greet(properties)}, nil
	},
	Update: func(call *sinter.Call, old Existing, properties Properties) (*State, error) {
		return &State{ID: old.State.ID, Attributes: greet(properties)}, nil
	},
	Delete: func(call *sinter.Call, old Existing) error { return nil },
}

func greet(properties Properties) Attributes {
	return Attributes{Message: properties.Greeting + ", " + properties.Name + "!"}
}

func init() {
	sinter.Serve(sinter.Provider{Name: "my-provider", Version: "0.1.0", Types: []sinter.Type{greeting}})
}

func main() {}
