#!/bin/sh
got=$(sh refund.sh 2500 10)
if [ "$got" != 2250 ]; then
	echo "FAIL: 2500 less 10% is 2250, but the refund is $got"
	exit 1
fi
