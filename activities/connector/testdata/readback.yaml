connections: {backup: {type: mirror, region: eu}}
