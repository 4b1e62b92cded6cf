#!/bin/sh
# Prints the refund for a price in cents, less a restocking fee in percent.
echo $(($1 - $2))
