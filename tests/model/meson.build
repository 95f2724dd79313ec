check_model = find_program('check')
foreach model : ['banks', 'streams', 'teams']
  test('model-' + model, check_model, args: model, suite: 'ci', timeout: 300)
  test('model-' + model + '-deep', check_model, args: [model, '--deep'], suite: 'extended', timeout: 3600)
endforeach
