module sinter

go 1.25
