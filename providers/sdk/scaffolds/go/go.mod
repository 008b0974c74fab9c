module provider

go 1.25

require github.com/sinter-sdk/sinter v0.0.0

replace github.com/sinter-sdk/sinter => ./sdk
