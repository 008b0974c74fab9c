package main

import "github.com/sinter-sdk/sinter"

type Shape struct {
	Name string   `json:"name" sinter:"replace"`
	Tags []string `json:"tags,omitempty" sinter:"unordered"`
	Spec *struct {
		Zones []string `json:"zones,omitempty" sinter:"replace,unordered"`
		Size  float64  `json:"size,omitempty"`
	} `json:"spec,omitempty"`
}

type Made struct {
	Name   string `json:"name" sinter:"x-echo=/name"`
	Serial string `json:"serial" sinter:"stable"`
	Tagged int    `json:"tagged"`
}

func accept(_ *sinter.Call, plan *sinter.Plan[Shape, Made]) error {
	if plan.Properties.Name == "overruled" {
		plan.Change, plan.Because = sinter.ReplaceDeleteFirst, []string{"/name"}
		plan.Attributes["serial"] = "foreseen"
	}
	return nil
}

func shape(name string, plan func(*sinter.Call, *sinter.Plan[Shape, Made]) error) sinter.Type {
	create := func(call *sinter.Call, shape Shape) (*sinter.State[Made], error) {
		return &sinter.State[Made]{ID: call.UniqueName, Attributes: Made{shape.Name, "one", len(shape.Tags)}}, nil
	}
	return sinter.Resource[Shape, Made]{
		Name:   name,
		Create: create,
		Update: func(call *sinter.Call, _ sinter.Existing[Shape, Made], shape Shape) (*sinter.State[Made], error) {
			return create(call, shape)
		},
		Delete: func(*sinter.Call, sinter.Existing[Shape, Made]) error { return nil },
		Plan:   plan,
	}
}
