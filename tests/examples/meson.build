foreach name, example : self_checking_examples
  test('example-' + name, launch, args: ['--layout', '2+1', example], suite: 'jobs', timeout: 120)
  test('example-' + name + '-alone', example, suite: 'jobs')
endforeach
