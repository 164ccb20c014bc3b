# Types of object by category. is: properties. maybe: debatable properties. or: other names.
fruit:
  apple: {is: grabbable sliceable cookable, maybe: cookable, or: [red apple]}
  banana: {is: grabbable sliceable cookable, maybe: cookable openable}
  pear: {is: grabbable sliceable cookable, maybe: cookable}
  strawberry: {is: grabbable sliceable cookable, maybe: cookable}
vegetable:
  carrot: {is: grabbable sliceable cookable}
  broccoli: {is: grabbable sliceable cookable}
  eggplant: {is: grabbable sliceable cookable, or: [aubergine]}
meal:
  pizza: {is: grabbable sliceable cookable, or: [pizza slice, slice of pizza]}
  hamburger: {is: grabbable sliceable cookable, maybe: openable, or: [burger, cheeseburger]}
  cheese: {is: grabbable sliceable, maybe: cookable, or: [cheese wedge]}
sweet:
  cake: {is: grabbable sliceable, maybe: cookable breakable, or: [birthday cake]}
  doughnut: {is: grabbable sliceable, maybe: cookable, or: [donut]}
  lollipop: {is: grabbable, maybe: breakable, or: [candy, lolly]}
dish:
  cup: {is: grabbable breakable container, maybe: waterSource, or: [mug, coffee cup, coffee mug]}
  bowl: {is: grabbable breakable container, maybe: waterSource}
  glass: {is: grabbable breakable container, maybe: waterSource, or: [wine glass, goblet]}
  fork: {is: grabbable, maybe: slicingTool}
recyclable:
  bottle: {is: grabbable breakable, maybe: openable waterSource, or: [wine bottle, glass bottle]}
  can: {is: grabbable, maybe: openable waterSource, or: [soda can, tin, tin can, drink can]}
  jar: {is: grabbable breakable, maybe: openable waterSource, or: [glass jar, jam jar]}
clothing:
  shirt: {is: grabbable, maybe: sliceable cleaningTool, or: [t-shirt, tee]}
  sock: {is: grabbable, maybe: sliceable cleaningTool, or: [stocking, socks]}
  trousers: {is: grabbable, maybe: sliceable openable, or: [pants, jeans]}
toy:
  ball: {is: grabbable, or: [beach ball]}
  teddy_bear: {is: grabbable, maybe: sliceable, or: [teddy, bear, toy bear, stuffed animal]}
  toy_car: {is: grabbable, maybe: breakable toggleable openable, or: [car]}
stationery:
  book: {is: grabbable, maybe: openable, or: [notebook]}
  pencil: {is: grabbable, maybe: breakable}
  scissors: {is: grabbable, maybe: slicingTool openable, or: [pair of scissors]}
toiletry:
  toothbrush: {is: grabbable cleaningTool, maybe: toggleable}
  toilet_paper: {is: grabbable, maybe: cleaningTool sliceable, or: [toilet roll, toilet paper roll]}
  comb: {is: grabbable, maybe: breakable cleaningTool, or: [hair comb]}
plant:
  cactus: {is: grabbable, maybe: breakable sliceable, or: [potted cactus]}
  flower: {is: grabbable, maybe: breakable sliceable, or: [potted flower, flower pot, daisy]}
decoration:
  candle: {is: grabbable, maybe: breakable sliceable toggleable}
  picture: {is: grabbable, maybe: breakable, or: [painting, picture frame, photo]}
  vase: {is: grabbable breakable, maybe: waterSource}
device:
  lamp: {is: grabbable toggleable breakable, maybe: breakable, or: [table lamp, light]}
  television: {is: toggleable breakable, maybe: grabbable breakable, or: [tv, monitor]}
  fan: {is: grabbable toggleable, maybe: breakable, or: [electric fan, desk fan]}
tool:
  knife: {is: grabbable slicingTool, or: [kitchen knife]}
  sponge: {is: grabbable cleaningTool, maybe: sliceable}
  brush: {is: grabbable cleaningTool, or: [scrub brush, scrubbing brush]}
  broom: {is: grabbable cleaningTool}
  watering_can: {is: grabbable waterSource, maybe: cleaningTool}
holder:
  pot: {is: grabbable container, maybe: openable waterSource cookable, or: [saucepan, cooking pot, pan]}
  blender: {is: toggleable container, maybe: grabbable openable breakable slicingTool, or: [mixer]}
  box: {is: grabbable container, maybe: openable sliceable, or: [cardboard box, carton]}
  basket: {is: grabbable container, or: [wicker basket, hamper]}
furniture:
  table: {maybe: grabbable, or: [dining table, desk]}
  counter: {maybe: openable, or: [countertop, kitchen counter, worktop]}
  shelf: {is: container, maybe: grabbable, or: [shelves, bookshelf, bookcase]}
  sofa: {or: [couch]}
  bed: {}
  cabinet: {is: openable container, or: [cupboard, wardrobe, closet, display cabinet]}
  fridge: {is: openable container coldSource, maybe: toggleable waterSource, or: [refrigerator, freezer]}
  stove: {is: toggleable heatSource, maybe: openable cookable, or: [oven, cooker, hob]}
  sink: {is: container toggleable waterSource, maybe: openable cleaningTool breakable, or: [faucet, tap, basin]}
  dishwasher: {is: openable container toggleable washer, maybe: cleaningTool waterSource}
  washing_machine: {is: openable container toggleable washer, maybe: cleaningTool waterSource, or: [washer]}
  bin: {is: container, maybe: grabbable openable cleaningTool, or: [trash can, recycling bin, garbage can, trash bin]}
floor:
  floor: {or: [ground]}
