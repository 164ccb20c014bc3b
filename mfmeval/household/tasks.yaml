# One recipe for each of MFE-ETP's 20 task types.
#
# items: the category of the two objects that the task is about; `most` allows a third.
# furniture: three pieces, each with its alternatives.   props: further objects, and where they are.
# start: where the items are, if not anywhere.   state: the items' state.   init: further facts.
# each: the goal for every item X.   also: the rest of the goal.
# say: the task in full.   imply: the same goal, left to the robot's knowledge.   how: that knowledge.
cooking:
  items: vegetable
  furniture: [stove, fridge, counter|table]
  each: (sliced X) (cooked X)
  say: Slice {items}, and cook {them} on the stove.
  imply: Turn {items} into a hot side dish, in pieces.
  how: Slice a vegetable, put it on top of the stove, switch the stove on and wait.
beverage_making:
  items: fruit
  furniture: [counter, fridge, table|shelf]
  props: {blender: ontop counter}
  each: (inside X blender)
  also: (toggled_on blender)
  say: Put {items} in the blender, and switch the blender on.
  imply: Start a smoothie of {items}, and leave the machine running.
  how: A smoothie is made by putting fruit inside the blender and switching it on.
meal_service:
  items: meal
  most: 3
  furniture: [table, fridge, counter|shelf]
  each: (ontop X table)
  say: Put {items} on the table.
  imply: Serve {items} where people sit down to dine.
  how: Food is served on top of the table. A closed fridge must be opened first.
storing:
  items: fruit|vegetable
  most: 3
  furniture: [fridge, table, counter|shelf]
  each: (inside X fridge)
  also: (not (open fridge))
  say: Put {items} in the fridge, and leave the fridge closed.
  imply: Store {items} to stay cold all night.
  how: Food stays cold inside the fridge. Open it, put the food in, and close it again.
surface_cleaning:
  items: toy|decoration
  most: 3
  furniture: [table, sofa|bed, shelf]
  props: {sponge|brush: any}
  state: stained
  init: (stained table)
  each: (not (stained X))
  also: (not (stained table))
  say: Wipe the dirt off {items} and off the table.
  imply: Make {items} and the table spotless for visitors.
  how: Pick up a cleaning tool, go to each dirty thing and wipe it.
room_cleaning:
  items: toy
  furniture: [bed, counter, shelf|cabinet]
  props: {sponge|brush: any}
  init: (stained counter)
  each: (under X bed)
  also: (not (stained counter))
  say: Put {items} under the bed, and wipe the dirt off the counter.
  imply: Hide {items} below where people sleep, and leave the furniture spotless.
  how: Things are hidden under the bed. Dirt is wiped off with a cleaning tool in the hand.
dishwashing:
  items: dish
  furniture: [dishwasher, table, counter|sink]
  state: stained
  each: (inside X dishwasher) (not (stained X))
  say: Wash {items} clean in the dishwasher, and leave {them} there.
  imply: Let a machine get {items} clean, and do not unload it.
  how: Open the dishwasher, put the dishes inside, close it, switch it on and wait.
laundry:
  items: clothing
  furniture: [washing_machine, bed|sofa, cabinet|shelf]
  state: stained
  each: (inside X washing_machine) (not (stained X))
  say: Wash {items} clean in the washing machine, and leave {them} there.
  imply: Launder {items}, and do not unload afterwards.
  how: Open the washing machine, put the clothes inside, close it, switch it on and wait.
recycling:
  items: recyclable
  furniture: [bin, table, fridge|counter]
  each: (inside X bin)
  say: Put {items} in the bin.
  imply: Get {items} ready for the recycling collection.
  how: What is to be recycled goes inside the bin.
organizing:
  items: stationery
  most: 3
  furniture: [shelf, table, sofa|bed]
  each: (or (inside X shelf) (ontop X shelf))
  say: Put {items} on the shelf.
  imply: Tidy {items} away into the open storage furniture.
  how: The shelf is open storage. Things go inside it or on top of it.
packing:
  items: clothing|toy
  furniture: [bed|sofa, cabinet, table]
  props: {box: ontop floor}
  each: (inside X box)
  say: Put {items} in the box.
  imply: Pack {items} for the removal van.
  how: Things are packed by putting them inside the box.
sorting:
  items: clothing|toiletry
  furniture: [bed|sofa, table, shelf|cabinet]
  props: {basket: ontop floor, box: ontop floor, book: any}
  each: (inside X basket)
  also: (inside book box)
  say: Put {items} in the basket, and the book in the box.
  imply: "Sort things out: wicker is for {items}, and cardboard for what can be read."
  how: The basket is of wicker, and the box of cardboard. Carry one thing at a time.
necessities_maintenance:
  items: toiletry
  furniture: [counter, cabinet, table]
  start: inside cabinet|ontop cabinet
  each: (ontop X counter)
  also: (not (open cabinet))
  say: Put {items} on the counter, and leave the cabinet closed.
  imply: Lay out {items} on the worktop, ready for use, and leave no door ajar.
  how: Open the cabinet to take things out, put them on top of the counter, and close it again.
gardening:
  items: plant
  furniture: [table, shelf, sofa|counter]
  props: {watering_can: any}
  each: (soaked X)
  say: Water {items} with the watering can.
  imply: Keep {items} from dying of thirst.
  how: Pick up the watering can, go to each plant and water it.
floor_care:
  items: toy|clothing
  most: 3
  furniture: [sofa, table, shelf|cabinet]
  props: {broom: ontop floor}
  start: ontop floor
  init: (stained floor)
  each: (ontop X sofa)
  also: (not (stained floor))
  say: Put {items} on the sofa, and clean the floor with the broom.
  imply: Move {items} to the seat, and leave no dirt underfoot.
  how: The sofa is the seat. The floor is cleaned by wiping it with the broom in the hand.
furniture_care:
  items: decoration|stationery
  most: 3
  furniture: [table, shelf|cabinet, sofa]
  props: {sponge|brush: any}
  start: ontop table
  init: (stained table)
  each: (ontop X sofa)
  also: (not (stained table))
  say: Move {items} to the sofa, and wipe the dirt off the table.
  imply: Clear {items} onto the seat, and get the table shining.
  how: The sofa is the seat. Dirt is wiped off with a cleaning tool in the hand.
appliance_care:
  items: meal|vegetable
  furniture: [fridge, table, counter|shelf]
  props: {sponge|brush: any}
  start: inside fridge
  init: (stained fridge)
  each: (ontop X table)
  also: (not (stained fridge)) (not (open fridge))
  say: Put {items} on the table, wipe the dirt off the fridge, and leave the fridge closed.
  imply: Move {items} to the table, and leave the cold store spotless and keeping its cold.
  how: Open the fridge to take things out, wipe it with a cleaning tool in the hand, and close it.
decoration:
  items: decoration
  furniture: [cabinet, table, sofa|bed]
  each: (ontop X cabinet)
  say: Put {items} on top of the cabinet.
  imply: Display {items} as high up as the furniture allows.
  how: The top of the cabinet is the highest surface.
event_prep:
  items: sweet
  furniture: [table, fridge|cabinet, counter]
  props: {basket: ontop floor}
  each: (inside X basket)
  say: Put {items} in the basket.
  imply: Make up a gift hamper of {items}.
  how: A gift hamper is the basket with the gifts inside it.
miscellaneous:
  items: device
  most: 3
  furniture: [table, counter, sofa|bed]
  start: ontop table|ontop counter
  state: toggled_on
  each: (not (toggled_on X))
  say: Switch off {items}.
  imply: Stop {items} from wasting electricity.
  how: Go to each device that is on and toggle it.
