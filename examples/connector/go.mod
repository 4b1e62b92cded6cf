module example.com/gittags

go 1.26.8
