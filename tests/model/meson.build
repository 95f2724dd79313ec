check_model = find_program('check')
test('model', check_model, suite: 'ci', timeout: 300)
test('model-deep', check_model, args: '--deep', suite: 'extended', timeout: 3600)
