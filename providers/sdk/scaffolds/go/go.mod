module provider

go 1.25

require sinter v0.0.0

replace sinter => ./sdk
