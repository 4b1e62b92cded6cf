package model

import "maps"

var linked = Providers{}

// Link makes a provider one of [Linked]. Only an init function may call it.
func Link(provider Provider, open func(Config) Client) { linked[provider] = open }

// Linked returns the providers whose packages the program imports.
func Linked() Providers { return maps.Clone(linked) }
