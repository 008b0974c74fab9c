module github.com/sinter-sdk/sinter

go 1.25
